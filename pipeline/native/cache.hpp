// The ids of chunks seen before, shared by all threads without a lock.
//
// A slot is written once and never changes: a writer claims it, fills it, and publishes the key's
// high word last. A full cache takes no more, and its owner replaces it.
#pragma once

#include <atomic>

#include "key.hpp"

namespace gutenbpe {

template <class Id>
class ChunkCache {
  public:
    static constexpr size_t kLanes = 16 / sizeof(Id);
    static constexpr size_t kLongestChunk = 1024;

    struct alignas(32) Slot {
        u64 low, high;
        // The ids, and in the last lane their number. If that is 0, the first word says where
        // they are in the spill: for a long chunk, or more ids than lanes.
        Id lanes[kLanes];

        u64 published_high() const { return __atomic_load_n(&high, __ATOMIC_ACQUIRE); }
        bool holds(Key key) const { return published_high() == key.high && low == key.low; }
        size_t inline_count() const { return lanes[kLanes - 1]; }
    };

    explicit ChunkCache(int bits) : slots_(size_t{1} << bits), spill_(size_t{16} << bits), shift_(64 - bits) {}

    int bits() const { return 64 - shift_; }
    bool is_full() const { return used_ > slots_.size() / 8 * 5 || spilled_ > spill_.size(); }
    Slot* home(Key key) const { return &slots_[key.hash() >> shift_]; }

    // Writes the chunk's ids to `out`, with up to kLanes of slack. Returns 0 if it isn't here.
    size_t find(Key key, Bytes chunk, Id* out) const {
        const Slot* slot = home(key);
        for (int probe = 0; probe < kProbes && slot->published_high(); ++probe, slot = after(slot)) {
            if (!slot->holds(key)) continue;
            std::memcpy(out, slot->lanes, sizeof slot->lanes);
            if (slot->inline_count()) return slot->inline_count();
            Spilled spilled;
            std::memcpy(&spilled, slot->lanes, sizeof spilled);
            if (std::memcmp(&spill_[spilled.offset], chunk.data(), chunk.size())) continue;
            std::memcpy(out, &spill_[spilled.offset + chunk.size()], spilled.count * sizeof(Id));
            return spilled.count;
        }
        return 0;
    }

    void insert(Key key, Bytes chunk, std::span<const Id> ids) {
        if (chunk.size() > kLongestChunk || is_full()) return;
        Id lanes[kLanes] = {};
        if (!key.is_long() && ids.size() < kLanes) {
            std::ranges::copy(ids, lanes);
            lanes[kLanes - 1] = Id(ids.size());
        } else {
            const size_t size = chunk.size() + ids.size_bytes(), offset = spilled_.fetch_add(size);
            if (offset + size > spill_.size()) return;
            std::memcpy(&spill_[offset], chunk.data(), chunk.size());
            std::memcpy(&spill_[offset + chunk.size()], ids.data(), ids.size_bytes());
            const Spilled spilled{u32(offset), u32(ids.size())};
            std::memcpy(lanes, &spilled, sizeof spilled);
        }
        Slot* slot = home(key);
        for (int probe = 0; probe < kProbes; ++probe, slot = after(slot)) {
            if (slot->published_high() || !__sync_bool_compare_and_swap(&slot->high, 0, kClaimed)) continue;
            slot->low = key.low;
            std::memcpy(slot->lanes, lanes, sizeof lanes);
            __atomic_store_n(&slot->high, key.high, __ATOMIC_RELEASE);
            // Counting one in 16 keeps the threads from fighting over this word.
            if ((slot - slots_.begin()) % 16 == 0) used_ += 16;
            return;
        }
    }

  private:
    struct Spilled {
        u32 offset, count;
    };
    static constexpr int kProbes = 32;
    static constexpr u64 kClaimed = 1;  // no key has this high word: its size would be 0

    Slot* after(const Slot* slot) const { return &slots_[(slot - slots_.begin() + 1) & (slots_.size() - 1)]; }

    const Pages<Slot> slots_;
    const Pages<u8> spill_;  // a chunk's bytes, then its ids
    const int shift_;
    alignas(64) std::atomic<size_t> used_ = 0;
    alignas(64) std::atomic<size_t> spilled_ = 0;
};

}  // namespace gutenbpe
