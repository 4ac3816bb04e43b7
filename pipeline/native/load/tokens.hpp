// Tokens by id, and ids by token, with no allocation for each.
#pragma once

#include <algorithm>
#include <vector>

#include "common/base.hpp"

namespace gutenbpe {

class TokenTable {
  public:
    bool has(u32 id) const { return id < places_.size() && places_[id].offset != kNone; }
    Bytes operator[](u32 id) const { return {bytes_.data() + places_[id].offset, places_[id].size}; }
    size_t size() const { return size_; }
    u32 end_id() const { return u32(places_.size()); }  // the highest id plus one

    void reserve(size_t ids, size_t bytes) {
        places_.reserve(ids);
        bytes_.reserve(bytes);
    }

    // `id` must be free, and `token` must lie outside the table.
    void add(u32 id, Bytes token) {
        place(id, token.size());
        bytes_.insert(bytes_.end(), token.begin(), token.end());
    }

    void add_joined(u32 id, u32 a, u32 b) {
        place(id, size_t{places_[a].size} + places_[b].size);
        bytes_.resize(bytes_.size() + places_[id].size);
        u8* const middle = std::ranges::copy((*this)[a], bytes_.data() + places_[id].offset).out;
        std::ranges::copy((*this)[b], middle);
    }

    // Whether the token `id` exists, and is `a` and then `b`.
    bool is_joined(u32 id, Bytes a, Bytes b) const {
        if (!has(id) || places_[id].size != a.size() + b.size()) return false;
        const Bytes token = (*this)[id];
        return std::ranges::equal(token.first(a.size()), a) &&
               std::ranges::equal(token.last(b.size()), b);
    }

  private:
    struct Place {
        u32 offset = kNone, size = 0;
    };

    void place(u32 id, size_t size) {
        if (bytes_.size() + size >= kNone) throw BadInput("the tokens take more than 4 GiB");
        if (id == places_.size()) places_.emplace_back();
        else if (id > places_.size()) places_.resize(size_t{id} + 1);
        places_[id] = {u32(bytes_.size()), u32(size)};
        ++size_;
    }

    std::vector<Place> places_;
    std::vector<u8> bytes_;
    size_t size_ = 0;
};

// A table, and a hash table over it. A token of up to 8 bytes is found in one cache line.
class TokenIndex {
  public:
    // A look-up whose memory has been asked for.
    struct Query {
        Bytes token;
        u64 word;
        size_t home;
    };

    // Of two ids with the same bytes, the lower is the one that is found.
    explicit TokenIndex(TokenTable tokens)
        : tokens_(std::move(tokens)), slots_(tokens_.size() * 5 / 3 + 1) {
        constexpr u32 kBatch = 32;
        Query queries[kBatch];
        for (u32 first = 0; first < tokens_.end_id(); first += kBatch) {
            for (u32 i = 0; i < kBatch; ++i)
                if (tokens_.has(first + i)) queries[i] = ask(tokens_[first + i]);
            for (u32 i = 0; i < kBatch; ++i) {
                if (!tokens_.has(first + i)) continue;
                Slot& slot = slot_of(queries[i]);
                if (slot.id_plus_one) has_repeats_ = true;
                else slot = {queries[i].word, u32(queries[i].token.size()), first + i + 1};
            }
        }
    }

    const TokenTable& tokens() const { return tokens_; }
    bool has_repeats() const { return has_repeats_; }

    Query ask(Bytes token) const {
        const u64 word = word_of(token), hash = (word ^ word >> 29) * kMix + token.size() * kMix2;
        const size_t home = (hash >> 32) * slots_.size() >> 32;
        __builtin_prefetch(&slots_[home]);
        return {token, word, home};
    }

    // kNone if there is no such token.
    u32 find(const Query& query) const { return slot_of(query).id_plus_one - 1; }
    u32 find(Bytes token) const { return find(ask(token)); }

  private:
    struct Slot {
        u64 word;
        u32 size, id_plus_one;  // all zero while it is empty
    };

    // With its size, this tells a token of up to 8 bytes from any other. For longer ones, a hash.
    static u64 word_of(Bytes token) {
        const u8* const at = token.data();
        const size_t size = token.size();
        if (size < 4) return size ? at[0] | at[size / 2] << 8 | at[size - 1] << 16 : 0;
        if (size <= 8) {
            u32 head, tail;
            std::memcpy(&head, at, 4);
            std::memcpy(&tail, at + size - 4, 4);
            return u64{head} << 32 | tail;
        }
        u64 hash = load64(at + size - 8) * kMix2;
        for (size_t done = 0; done + 8 < size; done += 8)
            hash = (std::rotl(hash, 29) ^ load64(at + done)) * kMix;
        return hash;
    }

    // The slot that holds the token, or the empty one where it would be.
    Slot& slot_of(const Query& query) const {
        for (size_t index = query.home;; index = index + 1 < slots_.size() ? index + 1 : 0) {
            Slot& slot = slots_[index];
            if (!slot.id_plus_one) return slot;
            if (slot.word == query.word && slot.size == query.token.size() &&
                (slot.size <= 8 || std::ranges::equal(tokens_[slot.id_plus_one - 1], query.token)))
                return slot;
        }
    }

    TokenTable tokens_;
    Pages<Slot> slots_;
    bool has_repeats_ = false;
};

}  // namespace gutenbpe
