// Interpolated Kneser-Ney bigram and trigram models, fitted and scored in one pass over token ids.
//
// The highest order counts occurrences, each lower one counts the different tokens that come before
// an n-gram, and below them all lies the uniform distribution over the vocabulary.
#pragma once

#include "common/base.hpp"

namespace gutenbpe {

// Of each scored token, in order.
struct Probabilities {
    Pages<double> bigram, trigram;
};

// The models are fitted on the first `fitted` ids, and score the rest. The id `vocab_size` is a
// break, which no n-gram crosses and which costs nothing. The text opens with two of them.
Probabilities kneser_ney(std::span<const u32> text, size_t fitted, u32 vocab_size);

// The sum of -log2, from IEEE 754's exact operations alone, so the same on every machine.
double bits_of(std::span<const double> probabilities);

}  // namespace gutenbpe
