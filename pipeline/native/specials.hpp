// Finds special tokens: leftmost first, and there the longest. They sit in a trie, so that many
// cost little more than one.
#pragma once

#include <algorithm>
#include <bitset>
#include <string>
#include <unordered_map>
#include <vector>

#include "base.hpp"

namespace gutenbpe {

class Specials {
  public:
    struct Match {
        const u8* at;
        size_t size;  // 0 for no match
        u32 id;
    };

    void add(Bytes token, u32 id) {
        if (token.empty()) throw BadInput("a special token cannot be empty");
        u32 node = 0;
        for (const u8 byte : token) {
            node = edges_.try_emplace(u64{node} << 8 | byte, u32(ids_.size())).first->second;
            if (node == ids_.size()) ids_.push_back(kNone);
        }
        ids_[node] = id;
        for (u32 second = 0; second < 256; ++second)
            if (token.size() == 1 || token[1] == second) openings_.set(token[0] | second << 8);
        shared_first_ = !longest_ || shared_first_ == token[0] ? token[0] : -1;
        longest_ = std::max(longest_, token.size());
    }

    size_t longest() const { return longest_; }

    Match match_at(const u8* at, const u8* end) const {
        Match best{at, 0, kNone};
        u32 node = 0;
        for (const u8* next = at; next < end;) {
            const auto edge = edges_.find(u64{node} << 8 | *next++);
            if (edge == edges_.end()) break;
            node = edge->second;
            if (ids_[node] != kNone) best = {at, size_t(next - at), ids_[node]};
        }
        return best;
    }

    // The first match, or an empty one at `end`.
    Match find(const u8* at, const u8* end) const {
        for (; longest_ && (at = candidate(at, end)) < end; ++at)
            if (const Match match = match_at(at, end); match.size) return match;
        return {end, 0, kNone};
    }

  private:
    const u8* candidate(const u8* at, const u8* end) const {
        for (; end - at > 1; ++at) {
            if (shared_first_ >= 0) {
                at = static_cast<const u8*>(std::memchr(at, shared_first_, end - 1 - at));
                if (!at) return end - 1;
            }
            if (openings_[at[0] | at[1] << 8]) break;
        }
        return at;
    }

    std::unordered_map<u64, u32> edges_;  // (node, byte) to node
    std::vector<u32> ids_{kNone};         // of the token that ends at each node
    std::bitset<65536> openings_;         // the two bytes that a token can start with
    int shared_first_ = -1;               // the byte that all tokens start with, if there is one
    size_t longest_ = 0;
};

}  // namespace gutenbpe
