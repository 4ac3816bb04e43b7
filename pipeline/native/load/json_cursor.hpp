// Steps through JSON without building it. What it reads is checked, and what it skips is not.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "common/base.hpp"

namespace gutenbpe {

class JsonCursor {
  public:
    struct Unexpected {};

    explicit JsonCursor(Bytes text) : at_(text.data()), end_(at_ + text.size()) {}

    static void require(bool holds) {
        if (!holds) [[unlikely]]
            throw Unexpected{};
    }

    const u8* position() const { return at_; }

    // The next byte that is not whitespace.
    u8 peek() {
        for (;;) {
            require(at_ < end_);
            if (*at_ > ' ') return *at_;
            require(*at_ == '\n' || *at_ == ' ' || *at_ == '\r' || *at_ == '\t');
            if (end_ - ++at_ >= 8) at_ += std::countr_zero(load64(at_) ^ each_byte(' ')) / 8;
        }
    }

    bool take(u8 byte) { return peek() == byte && ++at_; }
    void expect(u8 byte) { require(take(byte)); }

    // Calls read_one() for each member of the object or array that starts here. Returns its text.
    Bytes members(u8 open, u8 close, auto&& read_one) {
        expect(open);
        const u8* const start = at_ - 1;
        if (!take(close)) {
            do read_one();
            while (take(','));
            expect(close);
        }
        return {start, at_};
    }

    // Valid until forget_strings(). Its UTF-8 is not checked.
    Bytes string() {
        expect('"');
        const u8* const start = at_;
        skip_plain_text();
        if (*at_ == '"') [[likely]]
            return {start, at_++};
        return unescaped(start);
    }

    Bytes key() {
        const Bytes text = string();
        expect(':');
        return text;
    }

    void forget_strings() {
        if (!unescaped_.empty()) unescaped_.clear();
    }

    // Plain digits, for a number below `limit`.
    u32 whole_number(u32 limit) {
        const bool zero_first = peek() == '0';
        const u8* const start = at_;
        u64 value = 0;
        for (; at_ < end_ && u8(*at_ - '0') < 10; ++at_)
            require((value = 10 * value + (*at_ - '0')) < limit);
        require(zero_first ? at_ - start == 1 : at_ > start);
        return u32(value);
    }

    // Moves to the comma or bracket that follows the value here.
    void skip_value() {
        for (size_t depth = 0;;) {
            const u8 byte = peek();
            const bool closes = byte == '}' || byte == ']';
            if (!depth && (closes || byte == ',')) return;
            depth += (byte == '{' || byte == '[') - closes;
            ++at_;
            if (byte != '"') continue;
            for (skip_plain_text(); *at_++ != '"'; skip_plain_text()) next_byte();
        }
    }

  private:
    static constexpr u64 each_byte(u8 byte) { return 0x0101010101010101 * u64{byte}; }

    u8 next_byte() {
        require(at_ < end_);
        return *at_++;
    }

    // Moves to the next quote or backslash.
    void skip_plain_text() {
        auto below = [](u64 word, u8 limit) { return (word - each_byte(limit)) & ~word; };
        for (; end_ - at_ >= 8; at_ += 8) {
            const u64 word = load64(at_);
            const u64 stops = (below(word ^ each_byte('"'), 1) | below(word ^ each_byte('\\'), 1) |
                               below(word, ' ')) &
                              each_byte(0x80);
            if (!stops) continue;
            at_ += std::countr_zero(stops) / 8;
            return require(*at_ >= ' ');
        }
        while (at_ < end_ && *at_ >= ' ' && *at_ != '"' && *at_ != '\\') ++at_;
        require(at_ < end_ && *at_ >= ' ');
    }

    __attribute__((noinline)) Bytes unescaped(const u8* start) {
        std::string& text = unescaped_.emplace_back();
        for (;; start = at_, skip_plain_text()) {
            text.append(start, at_);
            if (*at_++ == '"') return {reinterpret_cast<const u8*>(text.data()), text.size()};
            append_utf8(text, escaped_character());
        }
    }

    u32 escaped_character() {
        const char letter = char(next_byte());
        if (letter != 'u') {
            const size_t index = std::string_view("\"\\/bfnrt").find(letter);
            require(index != std::string_view::npos);
            return "\"\\/\b\f\n\r\t"[index];
        }
        const u32 high = four_hex_digits();
        if (high < 0xD800 || high > 0xDFFF) return high;
        require(high < 0xDC00 && next_byte() == '\\' && next_byte() == 'u');
        const u32 low = four_hex_digits();
        require(low >= 0xDC00 && low <= 0xDFFF);
        return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    }

    u32 four_hex_digits() {
        u32 value = 0;
        for (int i = 0; i < 4; ++i) {
            const u8 byte = next_byte(), digit = byte - '0', letter = (byte | 0x20) - 'a';
            require(digit < 10 || letter < 6);
            value = value << 4 | (digit < 10 ? digit : 10 + letter);
        }
        return value;
    }

    static void append_utf8(std::string& text, u32 code) {
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text += char(more ? 0xFF80 >> more | code >> 6 * more : code);
        while (more--) text += char(0x80 | (code >> 6 * more & 0x3F));
    }

    const u8* at_;
    const u8* end_;
    std::deque<std::string> unescaped_;
};

}  // namespace gutenbpe
