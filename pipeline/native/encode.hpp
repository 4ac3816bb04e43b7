// Text to ids. Any number of threads may use one Encoder at once.
#pragma once

#include <memory>
#include <mutex>

#include "cache.hpp"
#include "merge.hpp"
#include "splitter.hpp"

namespace gutenbpe {

template <class Id>
class Encoder {
  public:
    using Cache = ChunkCache<Id>;

    Encoder(Merger merger, Poll poll) : merger_(std::move(merger)), poll_(poll) {}

    // The room that `encode` needs for so many bytes of text.
    static size_t room_for(size_t bytes) { return bytes + Cache::kLanes; }

    // The cache to use for so many more bytes. It starts small, for tokenizers that see little text.
    std::shared_ptr<Cache> cache_for(size_t bytes) {
        constexpr int kSmall = 14, kLarge = 20;
        const std::lock_guard lock(mutex_);
        const bool much_text = bytes > size_t{8} << kSmall;
        if (!cache_ || cache_->is_full() || (much_text && cache_->bits() == kSmall))
            cache_ = std::make_shared<Cache>(cache_ || much_text ? kLarge : kSmall);
        return cache_;
    }

    // Returns the end of the ids.
    Id* encode(const Splitter& splitter, Bytes text, Lengths* given, Cache& cache, Id* out) const {
        splitter.split(
            text, given, [&](const Chunks& chunks) { out = encode(chunks, cache, out); },
            [&](u32 special) { *out++ = Id(special); });
        return out;
    }

  private:
    Id* encode(const Chunks& chunks, Cache& cache, Id* out) const {
        // First ask for every slot, then use them: the cache misses overlap.
        Key keys[Chunks::kRoom];
        const typename Cache::Slot* homes[Chunks::kRoom];
        const size_t count = chunks.count;
        for (size_t i = 0; i < count; ++i) {
            const Key key = keys[i] = Key::of(chunks, i);
            __builtin_prefetch(homes[i] = cache.home(key));
        }
        for (size_t i = 0; i < count; ++i) {
            const auto* slot = homes[i];
            if (size_t ids; slot->holds(keys[i]) && (ids = slot->inline_count())) [[likely]] {
                std::memcpy(out, slot->lanes, sizeof slot->lanes);  // all the ids in one store
                out += ids;
            } else {
                out += encode_slowly(keys[i], chunks[i], cache, out);
            }
        }
        return out;
    }

    __attribute__((noinline)) size_t encode_slowly(Key key, Bytes chunk, Cache& cache, Id* out) const {
        if (const size_t count = cache.find(key, chunk, out)) return count;
        u32 few[Merger::kShort];
        std::vector<u32> many(chunk.size() > Merger::kShort ? chunk.size() : 0);
        u32* ids = many.empty() ? few : many.data();
        const size_t count = merger_.merge(chunk, ids, poll_);
        std::copy_n(ids, count, out);
        cache.insert(key, chunk, {out, count});
        return count;
    }

    const Merger merger_;
    const Poll poll_;
    std::mutex mutex_;
    std::shared_ptr<Cache> cache_;
};

}  // namespace gutenbpe
