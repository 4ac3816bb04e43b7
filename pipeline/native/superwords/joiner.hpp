// Encodes the chunks of a wide pattern in two steps, so that the cache of words still serves.
//
// The merges before the first that may cross a join are the early ones. Plain BPE applies no later
// merge while an early one is present, and no early merge lets one word affect another. So each
// word can take the early merges alone, and plain BPE can go on from there.
//
// Training within words can still learn a merge that crosses a join: (A0, space) may come from a
// no-break space, and A0 also ends "à". So a merge whose left part is a piece of a character does
// not end the early ones. Instead a chunk in which it might cross is merged from its bytes.
#pragma once

#include <bitset>
#include <optional>

#include "load/vocabulary.hpp"
#include "scan/scan.hpp"

namespace gutenbpe {

class Joiner {
  public:
    // `vocabulary` must outlive it. A chunk that is among `whole_chunks` takes that id unmerged.
    Joiner(const Vocabulary& vocabulary, std::optional<TokenIndex> whole_chunks, Poll poll);

    const Merger& early() const { return early_; }

    // From `first` to `last` are the ids that `early` gives the words of `chunks`. Replaces them
    // with those of the chunks, and returns their end. There must be room for one a byte, plus one.
    template <class Id>
    Id* finish(const Chunks& chunks, Id* first, Id* last) const;

  private:
    struct Row;

    size_t count_early();
    bool may_cross_early(Bytes chunk) const;
    u32 whole_id(Bytes chunk) const { return whole_chunks_ ? whole_chunks_->find(chunk) : kNone; }
    template <class Id>
    void lay_out(const Chunks& chunks, std::span<const Id> ids, Row& row) const;
    void merge_late(Row& row, u32* active, size_t count) const;
    std::vector<u32> encode_from_bytes(Bytes chunk) const;

    const Vocabulary& vocabulary_;
    const std::optional<TokenIndex> whole_chunks_;
    const Poll poll_;
    std::bitset<256> risky_bytes_;  // an early merge may join these to a space
    const size_t early_count_;
    const Merger early_;
    PairMap late_ranks_;  // few, so they stay in the processor's cache
    std::vector<u32> sizes_;
};

}  // namespace gutenbpe
