// The built-in patterns as bit arithmetic: every chunk start in 64 bytes at once.
//
// Bit i stands for byte i, so `mask << 1` reads "the byte before is in mask". A block always
// begins at a chunk start, and no pattern looks behind, so nothing carries over from the last
// block. A rule may miss starts near the end of a block, but only after the last that it reports:
// the next block begins there.
#pragma once

#include "patterns.hpp"

namespace gutenbpe {

struct Masks {
    // All the bytes of a character have its class. Bytes from the first character that the rules
    // can't handle (invalid, or a multi-byte space or digit) have none.
    u64 letter, digit, space, other;
    u64 continuation, plain_space, apostrophe;
    u64 newline;  // \r and \n; for the code pattern \n alone
    u64 blank;    // space and tab
};

inline u64 run_starts(u64 mask) { return mask & ~(mask << 1); }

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
    const u64 visible = m.letter | m.digit | m.other;
    u64 starts = run_starts(m.letter) | run_starts(m.digit) | run_starts(m.other);
    starts &= ~(m.plain_space << 1);
    starts |= run_starts(m.space) | (m.space & visible >> 1);
    if (P == Pattern::ascii) starts |= later_triples(m.digit);
    return with_contractions<P>(starts, m.apostrophe, block);
}

inline u64 gpt4_starts(const Masks& m, const u8* block) {
    const u64 visible = m.letter | m.digit | m.other, indent = m.space & ~m.newline;
    const u64 symbols = run_starts(m.other) & ~(m.plain_space << 1);
    // A word takes the one character before it, if that would start a chunk and is no newline.
    const u64 after_first_symbol = ((symbols << 1) + m.continuation) & ~m.continuation;
    const u64 words = run_starts(m.letter) & ~(indent << 1 | after_first_symbol);
    const u64 free_space = m.space & ~runs_from(m.other << 1, m.newline);
    u64 starts = symbols | words | run_starts(m.digit) | later_triples(m.digit) |
                 run_starts(free_space) | (indent & visible >> 1);
    // Whitespace breaks after its last newline: before an indent that leads to something visible.
    for (u64 rest = indent & m.newline << 1; rest; rest &= rest - 1) {
        const u64 bit = rest & -rest;
        if ((indent + bit) & ~indent & visible) starts |= bit;
    }
    return with_contractions<Pattern::gpt4>(starts, m.apostrophe, block);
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
    const u64 starts = P == Pattern::code   ? code_starts(m)
                       : P == Pattern::gpt4 ? gpt4_starts(m, block)
                                            : gpt2_starts<P>(m, block);
    return starts & (m.letter | m.digit | m.space | m.other) & ~u64{1};
}

}  // namespace gutenbpe
