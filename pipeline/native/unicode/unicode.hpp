// UTF-8 decoding, and what the core needs to know of each character.
#pragma once

#include <algorithm>
#include <array>

#include "common/base.hpp"

namespace gutenbpe {

enum Class : u8 { Other, Letter, Number, Space };

// The bits above the Class in a character's traits.
enum Trait : u8 {
    kUpper = 4,      // Lu and Lt. Marks, and letters without case, are both upper and lower.
    kLower = 8,      // Ll
    kSymbol = 16,    // P and S
    kWord = 32,      // \w
    kUnstable = 64,  // NFC may change it, move it or join it to what comes before
    kHan = 128,      // in the ranges of Chinese and Japanese that deepseek sets apart
    kCased = kUpper | kLower,
};

struct InvalidUtf8 : BadInput {
    InvalidUtf8() : BadInput("the text is not valid UTF-8; convert it first, with iconv for one") {}
};

// Frozen at Unicode 16.0, as in tiktoken and tokenizers. Beyond the table everything is Other.
inline const auto kTraits = [] {
    static constexpr struct {
        u32 first, last;
        u8 traits;
    } ranges[] = {
#include "unicode/unicode_table.inc"
    };
    std::array<u8, std::end(ranges)[-1].last + 1> table{};
    for (auto [first, last, traits] : ranges) std::fill_n(&table[first], last - first + 1, traits);
    for (auto [first, last] : {std::pair{0x3040, 0x30FF}, {0x4E00, 0x9FA5}})
        for (int code = first; code <= last; ++code) table[code] |= kHan;
    return table;
}();

struct Char {
    Class kind;
    u8 traits;
    u32 size;  // in bytes; 0 for an invalid or cut-off sequence
    u32 code;

    bool has(Trait trait) const { return traits & trait; }
};

inline bool is_continuation(u8 byte) { return (byte & 0xC0) == 0x80; }

inline Char char_of(u32 code, u32 size) {
    const u8 traits = code < kTraits.size() ? kTraits[code] : 0;
    return {Class(traits & 3), traits, size, code};
}

inline Char read_char(const u8* at, const u8* end) {
    const u32 lead = at[0];
    if (lead < 0x80) return char_of(lead, 1);
    auto has = [&](int i) { return end - at > i && is_continuation(at[i]); };
    if (lead < 0xE0) {
        if (lead >= 0xC2 && has(1)) return char_of((lead & 31) << 6 | (at[1] & 63), 2);
    } else if (lead < 0xF0) {
        if (!has(1) || !has(2)) return {};
        const u32 code = (lead & 15) << 12 | (at[1] & 63) << 6 | (at[2] & 63);
        if (code >= 0x800 && code >> 11 != 0xD800 >> 11) return char_of(code, 3);
    } else if (lead < 0xF5 && has(1) && has(2) && has(3)) {
        const u32 code = (lead & 7) << 18 | (at[1] & 63) << 12 | (at[2] & 63) << 6 | (at[3] & 63);
        if (code >= 0x10000 && code <= 0x10FFFF) return char_of(code, 4);
    }
    return {};
}

inline Char read_valid_char(const u8* at, const u8* end) {
    const Char c = read_char(at, end);
    if (c.size == 0) [[unlikely]]
        throw InvalidUtf8();
    return c;
}

// The character that ends at `at`, which is after `begin`.
inline Char read_char_before(const u8* begin, const u8* at) {
    const u8* lead = at - 1;
    while (lead > begin && at - lead < 4 && is_continuation(*lead)) --lead;
    const Char c = read_char(lead, at);
    return lead + c.size == at ? c : Char{};
}

inline bool is_all_space(Bytes chunk) {
    const u8* end = chunk.data() + chunk.size();
    for (const u8* at = chunk.data(); at < end;) {
        const Char c = read_valid_char(at, end);
        if (c.kind != Space) return false;
        at += c.size;
    }
    return true;
}

// Sixteen bytes, in whatever vectors the processor has.
using Lanes = u8 __attribute__((vector_size(16)));

inline Lanes load_lanes(const u8* at) {
    Lanes lanes;
    std::memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

// The first lane that isn't zero, or 16.
inline int first_lane(Lanes lanes) {
    const auto [low, high] = std::bit_cast<std::array<u64, 2>>(lanes);
    if (!(low | high)) return 16;
    return (low ? std::countr_zero(low) : 64 + std::countr_zero(high)) / 8;
}

}  // namespace gutenbpe
