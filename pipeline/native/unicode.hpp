// UTF-8 decoding, and the four classes of character that the built-in patterns tell apart.
#pragma once

#include <algorithm>
#include <array>

#include "base.hpp"

namespace gutenbpe {

enum Class : u8 { Other, Letter, Number, Space };

struct InvalidUtf8 : BadInput {
    InvalidUtf8() : BadInput("the text is not valid UTF-8; convert it first, with iconv for one") {}
};

// Frozen at Unicode 16.0, as in tiktoken and tokenizers. Beyond the table everything is Other.
inline const auto kClasses = [] {
    constexpr Class L = Letter, N = Number, S = Space;
    constexpr struct {
        u32 first, last;
        Class kind;
    } ranges[] = {
#include "unicode_table.inc"
    };
    std::array<Class, std::end(ranges)[-1].last + 1> table{};
    for (auto [first, last, kind] : ranges) std::fill_n(&table[first], last - first + 1, kind);
    return table;
}();

struct Char {
    Class kind;
    u32 size;  // in bytes; 0 for an invalid or cut-off sequence
};

inline bool is_continuation(u8 byte) { return (byte & 0xC0) == 0x80; }

inline Char read_char(const u8* at, const u8* end) {
    const u32 lead = at[0];
    if (lead < 0x80) return {kClasses[lead], 1};
    auto has = [&](int i) { return end - at > i && is_continuation(at[i]); };
    if (lead < 0xE0) {
        if (lead >= 0xC2 && has(1)) return {kClasses[(lead & 31) << 6 | (at[1] & 63)], 2};
    } else if (lead < 0xF0) {
        if (!has(1) || !has(2)) return {Other, 0};
        const u32 code = (lead & 15) << 12 | (at[1] & 63) << 6 | (at[2] & 63);
        if (code >= 0x800 && code >> 11 != 0xD800 >> 11) return {kClasses[code], 3};
    } else if (lead < 0xF5 && has(1) && has(2) && has(3)) {
        const u32 code = (lead & 7) << 18 | (at[1] & 63) << 12 | (at[2] & 63) << 6 | (at[3] & 63);
        if (code >= 0x10000 && code <= 0x10FFFF)
            return {code < kClasses.size() ? kClasses[code] : Other, 4};
    }
    return {Other, 0};
}

inline Char read_valid_char(const u8* at, const u8* end) {
    const Char c = read_char(at, end);
    if (c.size == 0) [[unlikely]]
        throw InvalidUtf8();
    return c;
}

}  // namespace gutenbpe
