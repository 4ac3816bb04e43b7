// Encodes one chunk: applies the lowest-ranked merge present, leftmost first, until none is left.
#pragma once

#include <array>
#include <vector>

#include "common/pair_map.hpp"

namespace gutenbpe {

class Merger {
  public:
    // Merge i joins pairs[2 * i] and pairs[2 * i + 1] into merge_ids[i]. A byte whose id is kNone
    // joins nothing.
    Merger(std::span<const u32> byte_ids, std::span<const u32> pairs,
           std::span<const u32> merge_ids);

    // With no pairs yet. Those of two bytes take effect at index_byte_pairs().
    Merger(std::span<const u32> byte_ids, std::span<const u32> merge_ids);
    void add(u32 a, u32 b, u32 rank);
    void index_byte_pairs();

    // Writes the ids to `out`, which has room for one a byte, and returns how many there are.
    size_t merge(Bytes chunk, u32* out, Poll poll) const {
        return chunk.size() <= kShort ? merge_short(chunk, out) : merge_long(chunk, out, poll);
    }

    static constexpr size_t kShort = 128;

  private:
    size_t merge_short(Bytes chunk, u32* out) const;
    size_t merge_long(Bytes chunk, u32* ids, Poll poll) const;

    std::array<u32, 256> byte_ids_;
    std::vector<u32> merge_ids_;
    PairMap ranks_;
    std::vector<u32> byte_pair_ranks_;  // every chunk starts with these, so they skip the hashing
};

}  // namespace gutenbpe
