// The wide patterns, which superwords need: a built-in pattern's chunks, joined at spaces.
// The expressions are in gutenbpe/bpe/patterns.py.
#pragma once

#include "scan/scan.hpp"

namespace gutenbpe {

// With a limit, text without punctuation still has short chunks, and can be cut into batches.
inline constexpr size_t kMostJoins = 63;

// Joins `words`, the pattern's own chunks, into `wide`. They must start where a wide chunk does.
// If they stop inside one, the rest of its words are added to them.
void join_words(Pattern pattern, Chunks& words, const u8* end, size_t longest, Chunks& wide);

}  // namespace gutenbpe
