#include "ledger/json_cursor.h"

#include <array>

#include "common/error.h"
#include "common/text.h"

namespace gpugate {
namespace {

void append_utf8(std::string& text, unsigned code) {
    constexpr std::array<unsigned, 4> leads{0x00, 0xc0, 0xe0, 0xf0};
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(leads.at(more) | code >> 6 * more);
    while (more-- > 0) text += static_cast<char>(0x80 | (code >> 6 * more & 0x3f));
}

bool is_in_number(char c) { return (c >= '0' && c <= '9') || c == '-' || c == '+' || c == '.' || c == 'e' || c == 'E'; }

}  // namespace

void JsonCursor::skip_blanks() {
    while (at_ < text_.size() && (text_[at_] == ' ' || text_[at_] == '\t' || text_[at_] == '\r' || text_[at_] == '\n'))
        ++at_;
}

bool JsonCursor::take(std::string_view word) {
    skip_blanks();
    if (at_ == text_.size() || text_[at_] != word[0] || (word.size() > 1 && !text_.substr(at_).starts_with(word)))
        return false;
    at_ += word.size();
    return true;
}

void JsonCursor::expect(std::string_view word) {
    if (!take(word)) reject(fmt::format("'{}'", word));
}

void JsonCursor::expect_end() {
    skip_blanks();
    if (at_ < text_.size()) throw Error("bad JSON: more follows the record, at column {}", at_ + 1);
}

void JsonCursor::reject(std::string_view wanted) const {
    if (text_.find_first_of(",]}", at_) == std::string_view::npos)
        throw Error("truncated: the record ends after {} bytes", text_.size());
    throw Error("bad JSON: expected {} at column {}", wanted, at_ + 1);
}

unsigned JsonCursor::code_unit() {
    const auto unit = to_integer<unsigned>(text_.substr(at_, 4), 16);
    if (!unit || text_.size() - at_ < 4) reject("four hexadecimal digits");
    at_ += 4;
    return *unit;
}

void JsonCursor::unescape() {
    constexpr std::string_view letters = "\"\\/bfnrtu";
    constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
    const size_t letter = at_ < text_.size() ? letters.find(text_[at_]) : std::string_view::npos;
    if (letter == std::string_view::npos) reject("an escape");
    ++at_;
    if (letter < meanings.size()) {
        unescaped_ += meanings[letter];
        return;
    }
    unsigned code = code_unit();
    if (code >> 10 == 0x36 && text_.substr(at_).starts_with("\\u")) {
        at_ += 2;
        const unsigned low = code_unit();
        if (low >> 10 == 0x37) code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
    }
    if (code >> 11 == 0x1b) reject("a whole surrogate pair");
    append_utf8(unescaped_, code);
}

std::string_view JsonCursor::string() {
    if (!take("\"")) reject("a string");
    unescaped_.clear();
    for (;;) {
        const size_t start = at_;
        while (at_ < text_.size() && text_[at_] != '"' && text_[at_] != '\\') ++at_;
        if (at_ == text_.size()) reject("'\"'");
        const std::string_view plain = text_.substr(start, at_ - start);
        if (text_[at_++] == '"') return unescaped_.empty() ? plain : std::string_view(unescaped_.append(plain));
        unescaped_.append(plain);
        unescape();
    }
}

std::string_view JsonCursor::number() {
    skip_blanks();
    const size_t start = at_;
    while (at_ < text_.size() && is_in_number(text_[at_])) ++at_;
    if (at_ == start) reject("a number");
    return text_.substr(start, at_ - start);
}

void JsonCursor::skip_value(int depth) {
    if (depth > 32) throw Error("bad JSON: nested too deeply");
    if (take("null") || take("true") || take("false")) return;
    const char next = at_ < text_.size() ? text_[at_] : '\0';
    if (next == '{')
        each_member([&](std::string_view) { skip_value(depth + 1); });
    else if (next == '[')
        each_item([&] { skip_value(depth + 1); });
    else if (next == '"')
        string();
    else
        number();
}

}  // namespace gpugate
