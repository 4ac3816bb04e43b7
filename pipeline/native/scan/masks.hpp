// The built-in patterns as bit arithmetic: every chunk start in 64 bytes at once.
//
// Bit i stands for byte i, so `mask << 1` reads "the byte before is in mask". A block always
// begins at a chunk start, and no pattern looks behind, so nothing carries over from the last
// block. A rule may miss starts near the end of a block, but only after the last that it reports:
// the next block begins there.
#pragma once

#include "scan/patterns.hpp"

namespace gutenbpe {

struct Masks {
    // All the bytes of a character have its class. Bytes from the first character that the rules
    // can't handle (invalid, or a multi-byte space or digit) have none.
    u64 letter, digit, space, other;
    u64 wide, continuation, plain_space, apostrophe;
    u64 newline;  // \r and \n; for the code pattern \n alone
    u64 blank;    // space and tab
    u64 upper, lower, mark, slash;  // for o200k, where marks count as letters
    u64 han;                        // for deepseek, likewise
};

inline u64 run_starts(u64 mask) { return mask & ~(mask << 1); }

inline u64 before_first(u64 mask) { return (mask & -mask) - 1; }

// Moves each seed forward until it is out of `mask`. A seed in `mask` must start a run of it.
inline u64 past(u64 seeds, u64 mask) { return (seeds + mask) & ~mask; }

// The runs of `mask` whose first bit is in `seeds`: adding the seed carries through its run.
inline u64 runs_from(u64 seeds, u64 mask) { return mask & ~(mask + (seeds & mask)); }

// The 4th, 7th, ... digit of each run.
inline u64 later_triples(u64 digit) {
    const u64 fourth = digit & digit << 1 & digit << 2 & digit << 3;
    u64 starts = 0;
    for (u64 at = run_starts(digit); (at = at << 3 & fourth);) starts |= at;
    return starts;
}

template <Pattern P>
inline u64 number_starts(u64 digit) {
    return kMostDigits<P> == 1 ? digit : run_starts(digit) | later_triples(digit);
}

template <Pattern P>
inline u64 with_contractions(u64 starts, u64 apostrophes, const u8* block) {
    for (u64 rest = starts & apostrophes; rest; rest &= rest - 1) {
        const u8* at = block + std::countr_zero(rest);
        const u64 bit = rest & -rest;
        if (const int size = contraction<P>(at, at + 3))
            starts = (starts & ~(bit << 1)) | bit << size;
    }
    return starts;
}

template <Pattern P>
inline u64 gpt2_starts(const Masks& m, const u8* block) {
    const u64 visible = m.letter | m.other | (P == Pattern::digits_gpt2 ? 0 : m.digit);
    u64 starts = run_starts(m.letter) | run_starts(m.digit) | run_starts(m.other);
    starts &= ~(m.plain_space << 1);
    starts |= run_starts(m.space) | (m.space & visible >> 1);
    if (P == Pattern::ascii) starts |= later_triples(m.digit);
    if (P == Pattern::digits_gpt2) starts |= m.digit;
    return with_contractions<P>(starts, m.apostrophe, block);
}

// The starts in whitespace, apart from the `tails` that symbols took. It leaves its last character
// to a `taker`.
inline u64 whitespace_starts(const Masks& m, u64 tails, u64 takers) {
    const u64 visible = m.letter | m.digit | m.other, indent = m.space & ~m.newline;
    u64 starts = run_starts(m.space & ~tails) | (indent & takers >> 1);
    // Whitespace breaks after its last newline: before an indent that leads to something visible.
    for (u64 rest = indent & m.newline << 1; rest; rest &= rest - 1) {
        const u64 bit = rest & -rest;
        if ((indent + bit) & ~indent & visible) starts |= bit;
    }
    return starts;
}

// What gpt4, o200k and their kin share: all but contractions and changes of case.
template <Pattern P>
inline u64 gpt4_starts(const Masks& m) {
    const u64 tail_starts = m.other << 1 & m.newline;
    const u64 tails = tail_starts | runs_from(tail_starts, m.newline | m.slash);
    const u64 symbols = run_starts(m.other & ~tails) & ~(m.plain_space << 1);
    // A word takes the one character before it, if that would start a chunk and is no newline.
    const u64 taken = (m.space & ~m.newline) << 1 | past(symbols << 1, m.continuation);
    return symbols | (run_starts(m.letter) & ~taken) | number_starts<P>(m.digit) |
           whitespace_starts(m, tails, m.letter | m.digit | m.other);
}

template <Pattern P>
inline u64 o200k_starts(const Masks& m, const u8* block) {
    const u64 caseless = m.upper & m.lower, capital = m.upper & ~m.lower;
    u64 starts = gpt4_starts<P>(m) | (capital & past((m.lower & ~m.upper) << 1, caseless));
    // Capitals that follow a character without case, and end the word, stand alone.
    for (u64 rest = capital & caseless << 1; rest; rest &= rest - 1)
        if (past(rest & -rest, capital) & (m.digit | m.space | m.other)) starts |= rest & -rest;
    if (P == Pattern::tekken) return starts;
    for (u64 rest = m.apostrophe & m.letter << 1; rest; rest &= rest - 1) {
        const u8* at = block + std::countr_zero(rest);
        const int size = contraction<P>(at, at + 3);
        if (!size) continue;
        const u64 bit = rest & -rest, next = bit << size;
        starts &= ~(next - bit);
        // The word is over, though the masks say that it goes on: the next block begins here.
        if (next & (m.letter | m.apostrophe)) return (starts & (bit - 1)) | next;
    }
    return starts;
}

inline u64 deepseek_starts(const Masks& m) {
    const u64 letter = m.letter & ~m.han, latin = m.letter & ~m.wide;
    const u64 symbols = run_starts(m.other) & ~(m.plain_space << 1);
    // An ASCII symbol takes the ASCII letters after it.
    const u64 led = runs_from((symbols & ~m.wide) << 1, latin);
    const u64 words = run_starts(letter & ~led) & ~((m.space & ~m.newline) << 1);
    return symbols | words | run_starts(m.han & m.letter) |
           number_starts<Pattern::deepseek>(m.digit) |
           whitespace_starts(m, runs_from(m.other << 1, m.newline), letter | m.other);
}

inline u64 code_starts(const Masks& m) {
    const u64 word = run_starts(m.letter | m.digit);
    const u64 number = runs_from(word, m.digit);  // digits that are not part of a name
    const u64 blanks = run_starts(m.blank) & ~(m.newline << 1);
    const u64 joined = (blanks & m.plain_space) << 1;
    return ((word | run_starts(m.other)) & ~joined) | (m.letter & number << 1) |
           later_triples(number) | blanks | (m.space & ~m.blank);
}

// The chunk starts after the block's first byte.
template <Pattern P>
inline u64 chunk_starts(const Masks& m, const u8* block) {
    u64 starts;
    if constexpr (P == Pattern::code) starts = code_starts(m);
    else if constexpr (P == Pattern::deepseek) starts = deepseek_starts(m);
    else if constexpr (kLikeGpt2<P>) starts = gpt2_starts<P>(m, block);
    else if constexpr (kLikeO200k<P>) starts = o200k_starts<P>(m, block);
    else starts = with_contractions<P>(gpt4_starts<P>(m), m.apostrophe, block);
    return starts & (m.letter | m.digit | m.space | m.other) & ~u64{1};
}

}  // namespace gutenbpe
