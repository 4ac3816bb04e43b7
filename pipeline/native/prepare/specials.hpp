// Finds special and added tokens as tokenizers does: leftmost first, and there the longest. They
// sit in a trie, so that many cost little more than one.
#pragma once

#include <bitset>
#include <vector>

#include "unicode/unicode.hpp"

namespace gutenbpe {

class Specials {
  public:
    enum Option : u8 { kStripLeft = 1, kStripRight = 2, kSingleWord = 4 };

    struct Match {
        const u8* at;
        size_t size;  // 0 for no match
        u32 id;
        u8 options;
    };

    void add(Bytes token, u32 id, u8 options = 0);

    size_t longest() const { return longest_; }
    u8 all_options() const { return all_options_; }
    bool has_inner_cut() const { return has_inner_cut_; }

    // Calls on_text(Bytes) and on_token(Match), in order. A match includes what it strips.
    void cut(Bytes text, auto&& on_text, auto&& on_token) const {
        const u8 *begin = text.data(), *end = begin + text.size(), *done = begin;
        for (Match match = find(begin, end); match.size; match = find(match.at + match.size, end)) {
            const Match taken = match.options ? with_options(match, text, done) : match;
            if (!taken.size) continue;
            if (taken.at > done) on_text(Bytes(done, taken.at));
            on_token(taken);
            done = taken.at + taken.size;
        }
        if (done < end) on_text(Bytes(done, end));
    }

    // Whether a token lies across this position, or has options and touches it.
    bool forbids_cut(Bytes text, size_t position) const;

  private:
    static constexpr size_t kFewOpenings = 4, kHashBits = 18;

    struct Node {
        u32 id = kNone;
        u8 options = 0;
        std::vector<std::pair<u8, u32>> children;
    };

    static u32 hash_of_four(const u8* at) {
        u32 word;
        std::memcpy(&word, at, sizeof word);
        return word * u32(kMix >> 32) >> (32 - kHashBits);
    }

    Match find(const u8* at, const u8* end) const;  // the first match, or an empty one
    const u8* candidate(const u8* at, const u8* end) const;
    Match match_at(const u8* at, const u8* end) const;
    static Match with_options(Match match, Bytes text, const u8* done);

    std::vector<Node> nodes_{1};
    u32 roots_[256] = {};                      // the node for each first byte, or 0
    std::bitset<65536> short_openings_;        // the first two bytes of tokens shorter than four
    std::bitset<1 << kHashBits> long_openings_;  // a hash of the first four of the others
    std::vector<std::pair<u8, u8>> openings_;  // all first two bytes, until there are too many
    int shared_first_ = -1;                    // the byte that all start with, if there is one
    size_t longest_ = 0, shortest_ = SIZE_MAX;
    u8 all_options_ = 0;
    bool has_inner_cut_ = false;  // whether a place that cuts.cpp might pick is inside a token
};

}  // namespace gutenbpe
