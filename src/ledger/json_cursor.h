#pragma once

#include <string>
#include <string_view>

namespace gpugate {

// Walks through JSON without building a tree, which would take most of the time that a fleet's exports need.
// Everything here throws an Error that gives the column, or says that the text is cut short.
class JsonCursor {
  public:
    explicit JsonCursor(std::string_view text) : text_(text) {}

    // Takes `word` (null, true, a bracket) if it comes next.
    bool take(std::string_view word);
    void expect(std::string_view word);
    // Valid until the next string is read.
    std::string_view string();
    std::string_view number();
    void skip_value(int depth = 0);
    void expect_end();
    [[noreturn]] void reject(std::string_view wanted) const;

    template <class Reader>
    void each_item(const Reader& read) {
        expect("[");
        if (take("]")) return;
        do read();
        while (take(","));
        expect("]");
    }
    template <class Reader>
    void each_member(const Reader& read) {
        expect("{");
        if (take("}")) return;
        do {
            const std::string_view key = string();
            expect(":");
            read(key);
        } while (take(","));
        expect("}");
    }

  private:
    void skip_blanks();
    void unescape();
    unsigned code_unit();

    std::string_view text_;
    size_t at_ = 0;
    std::string unescaped_;
};

}  // namespace gpugate
