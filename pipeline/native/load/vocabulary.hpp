// A tokenizer's bytes and merges, checked, with the tokens that they make. It never changes.
#pragma once

#include "encode/merge.hpp"
#include "load/tokens.hpp"

namespace gutenbpe {

inline constexpr u32 kMostIds = 1 << 24;

// Merge i joins pairs[2 * i] and pairs[2 * i + 1] into merge_ids[i].
struct MergeList {
    std::vector<u32> byte_ids;  // kNone for a byte that has no token
    std::vector<u32> pairs, merge_ids;

    void add(u32 a, u32 b, u32 id) {
        pairs.push_back(a);
        pairs.push_back(b);
        merge_ids.push_back(id);
    }
};

// What a merge may join.
enum class Parts {
    earlier,  // bytes, and what earlier merges make
    made,     // bytes, and what any merge makes
    // Any tokens of a vocabulary, in which the caller looked all three ids up by their bytes. A
    // merge with a part that nothing makes can never apply, and is dropped.
    listed,
};

class Vocabulary {
  public:
    // The tokens are measured against `most_bytes` before any is built.
    Vocabulary(MergeList merges, Parts parts, size_t most_bytes);

    const MergeList& merges() const { return merges_; }
    const TokenTable& tokens() const { return tokens_; }
    const Merger& merger() const { return merger_; }
    bool refers_ahead() const { return refers_ahead_; }

  private:
    TokenTable build_tokens(Parts parts, size_t most_bytes);

    MergeList merges_;
    bool refers_ahead_ = false;
    TokenTable tokens_;
    Merger merger_;
};

}  // namespace gutenbpe
