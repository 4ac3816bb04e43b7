// Finds runs of 48 letters that two texts share.
//
// Old reports are rebuilt and their figures compared, so the letters and the hash must not change.
#pragma once

#include <vector>

#include "common/base.hpp"

namespace gutenbpe {

inline constexpr size_t kRunLetters = 48;

// Writes the text's letters and digits, in lower case, and returns how many there are.
// `out` has room for the whole text.
size_t keep_letters(Bytes text, u8* out);

// Where in the text these letters are. Their numbers ascend.
std::vector<u64> place_letters(Bytes text, std::span<const u64> numbers);

// A Bloom filter is an array of words, zero at first. Any number of threads may add to it at once.
void add_runs(Bytes letters, std::span<u64> filter);
void add_hashes(std::span<const u64> hashes, std::span<u64> filter);

struct Runs {
    std::vector<u64> hashes, starts;
};

// Of the runs that start at a multiple of `stride`, those that the filter may hold.
Runs runs_passing(Bytes letters, size_t stride, std::span<const u64> filter);

}  // namespace gutenbpe
