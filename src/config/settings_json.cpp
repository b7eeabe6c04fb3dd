#include "config/settings_json.h"

namespace gpugate {

// format_settings writes keys, JSON's own scalars and arrays, `{ key = value; }` and `( group, group )`.
Json settings_as_json(std::string_view text) {
    std::string json = "{";
    for (size_t i = 0; i < text.size(); ++i) {
        const size_t word_end =
            std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-", i), text.size());
        if (text[i] == '"') {
            std::string value;
            for (++i; text[i] != '"'; ++i) {
                if (text.substr(i, 2) == "\\x") {
                    value += static_cast<char>(to_integer<int>(text.substr(i + 2, 2), 16).value_or(0));
                    i += 3;
                } else {
                    value += text[text[i] == '\\' ? ++i : i];
                }
            }
            json += dump(value);
        } else if (word_end > i && text.substr(word_end, 2) == " =") {
            json += fmt::format("{}\"{}\":", trim(json).ends_with('{') ? "" : ",", text.substr(i, word_end - i));
            i = word_end + 1;
        } else if (text[i] != ';') {
            json += text[i] == '(' ? '[' : text[i] == ')' ? ']' : text[i];
        }
    }
    return parse_json(json + "}");
}

}  // namespace gpugate
