// Text to ids. Any number of threads may use one Encoder at once.
#pragma once

#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>

#include "encode/cache.hpp"
#include "load/vocabulary.hpp"
#include "prepare/splitter.hpp"
#include "superwords/joiner.hpp"

namespace gutenbpe {

[[noreturn]] inline void refuse_missing_byte(Bytes chunk, size_t at) {
    size_t start = at;
    while (start && is_continuation(chunk[start])) --start;
    u32 code = chunk[start] & 0x7F >> std::countl_one(chunk[start]);
    while (++start < chunk.size() && is_continuation(chunk[start]))
        code = code << 6 | (chunk[start] & 0x3F);
    char message[200];
    std::snprintf(message, sizeof message,
                  "this tokenizer has no token for the byte 0x%02x, which the character U+%04X "
                  "needs; take that character out of the text, or use another tokenizer",
                  chunk[at], code);
    throw BadInput(message);
}

template <class Id>
class Encoder {
  public:
    using Cache = ChunkCache<Id>;

    // `vocabulary` must outlive it. A chunk that is among `whole_chunks` takes that id unmerged.
    // `is_wide` changes no id: it makes the encoder quick with a wide pattern.
    Encoder(const Vocabulary& vocabulary, std::optional<TokenIndex> whole_chunks, Poll poll,
            bool is_wide = false)
        : vocabulary_(vocabulary), whole_chunks_(std::move(whole_chunks)), poll_(poll) {
        if (is_wide) joiner_.emplace(vocabulary, std::exchange(whole_chunks_, {}), poll);
    }

    // The room that `encode` needs for so many bytes of text.
    static size_t room_for(size_t bytes) { return bytes + Cache::kLanes; }

    // The cache to use for so many more bytes. It starts small, for tokenizers that see little
    // text.
    std::shared_ptr<Cache> cache_for(size_t bytes) {
        constexpr int kSmall = 16, kMedium = 20, kLarge = 22;
        const std::lock_guard lock(mutex_);
        const bool full = cache_ && cache_->is_full();
        const int bits = cache_ ? cache_->bits() : 0;
        const int wanted = full          ? (bits == kSmall ? kMedium : kLarge)
                           : bytes >> 17 ? kMedium
                                         : kSmall;
        if (full || bits < wanted) cache_ = std::make_shared<Cache>(wanted);
        return cache_;
    }

    // Returns the end of the ids.
    Id* encode(const Splitter& splitter, Bytes text, Lengths* given, Cache& cache, Id* out) const {
        auto on_chunks = [&](const Chunks& chunks) {
            Id* const end = encode(joiner_ && chunks.words ? *chunks.words : chunks, cache, out);
            out = joiner_ ? joiner_->finish(chunks, out, end) : end;
        };
        splitter.split(text, given, on_chunks, [&](u32 special) { *out++ = Id(special); });
        return out;
    }

  private:
    // Out of line, so that its loops have the registers to themselves.
    __attribute__((noinline)) Id* encode(const Chunks& chunks, Cache& cache, Id* out) const {
        // Three passes, each asking for the memory of the next, so that the cache misses overlap.
        alignas(64) Key keys[Chunks::kRoom];
        u32 homes[Chunks::kRoom];
        const typename Cache::Entry* entries[Chunks::kRoom];
        const size_t count = chunks.count;
        const auto table = cache.table();
        size_t done = 0;
#ifdef __x86_64__
        if (path_in_use() == Path::avx512)
            done = keys_by_avx512(chunks, table.slots, table.shift, keys, homes);
#endif
        auto ask = [&](size_t i, Key key) {
            keys[i] = key;
            __builtin_prefetch(table.slots + (homes[i] = table.home(key)));
        };
        Key::for_each(chunks, ask, done);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; ++i)
            __builtin_prefetch(entries[i] = table.entries + table.at(homes[i]));
#pragma GCC unroll 4
        for (size_t i = 0; i < count; ++i) {
            const auto& entry = *entries[i];
            if (const size_t ids = entry.inline_count(); entry.key == keys[i] && ids) [[likely]] {
                std::memcpy(out, entry.lanes, sizeof entry.lanes);  // all the ids in one store
                out += ids;
            } else {
                out += encode_slowly(keys[i], chunks[i], cache, out);
            }
        }
        return out;
    }

    __attribute__((noinline)) size_t encode_slowly(Key key, Bytes chunk, Cache& cache,
                                                   Id* out) const {
        if (const size_t count = cache.find(key, chunk, out)) return count;
        const size_t count = encode_anew(chunk, out);
        cache.insert(key, chunk, {out, count});
        return count;
    }

    size_t encode_anew(Bytes chunk, Id* out) const {
        if (const u32 id = whole_chunks_ ? whole_chunks_->find(chunk) : kNone; id != kNone) {
            *out = Id(id);
            return 1;
        }
        for (size_t at = 0; at < chunk.size(); ++at)
            if (vocabulary_.merges().byte_ids[chunk[at]] == kNone) refuse_missing_byte(chunk, at);
        u32 few[Merger::kShort];
        std::vector<u32> many(chunk.size() > Merger::kShort ? chunk.size() : 0);
        u32* ids = many.empty() ? few : many.data();
        const Merger& merger = joiner_ ? joiner_->early() : vocabulary_.merger();
        const size_t count = merger.merge(chunk, ids, poll_);
        std::copy_n(ids, count, out);
        return count;
    }

    const Vocabulary& vocabulary_;
    std::optional<TokenIndex> whole_chunks_;
    std::optional<Joiner> joiner_;
    const Poll poll_;
    std::mutex mutex_;
    std::shared_ptr<Cache> cache_;
};

}  // namespace gutenbpe
