// Which tokens training may make. A pair that would make any other is passed over.
#pragma once

#include <string_view>

#include "common/base.hpp"

namespace gutenbpe {

struct TokenRules {
    size_t most_bytes = SIZE_MAX;
    size_t most_words = SIZE_MAX;  // parted by ASCII whitespace
    bool whole_characters = false;

    bool allow(std::string_view token) const {
        return token.size() <= most_bytes &&
               (most_words == SIZE_MAX || has_few_words(token)) &&
               (!whole_characters || is_whole_or_a_start(token));
    }

  private:
    // A token of several words also holds no digit and no line break.
    bool has_few_words(std::string_view token) const {
        auto is_space = [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); };
        size_t words = 0;
        for (size_t at = 0; at < token.size(); ++at)
            words += !is_space(token[at]) && (at == 0 || is_space(token[at - 1]));
        return words <= 1 ||
               (words <= most_words && token.find_first_of("0123456789\r\n") == token.npos);
    }

    // Whether a piece of valid UTF-8 is whole characters, or the start of a single one.
    static bool is_whole_or_a_start(std::string_view token) {
        auto continues = [&](size_t at) { return (u8(token[at]) & 0xC0) == 0x80; };
        if (continues(0)) return false;
        size_t last = token.size() - 1;
        while (continues(last)) --last;
        return last == 0 || token.size() - last >= size_t(std::countl_one(u8(token[last])));
    }
};

}  // namespace gutenbpe
