// How often each distinct chunk occurs. Each thread fills its own Counter.
#pragma once

#include <vector>

#include "key.hpp"

namespace gutenbpe {

class Counter {
  public:
    Counter();

    void add(const Chunks& chunks);
    void add(Bytes chunk, u64 count);
    void add(const Counter& other);
    size_t size() const { return size_; }

    // Calls visit(Bytes, count) for each chunk, in no particular order.
    void for_each(auto&& visit) const {
        for (const Slot& slot : slots_)
            if (slot.key.high) visit(chunk_of(slot), slot.count);
    }

    // For travel between machines: a count (8 bytes), a size (4) and the bytes of each chunk.
    std::vector<u8> dump() const;
    void add_dump(Bytes dump);

  private:
    struct Slot {
        Key key;  // a long chunk's also has its offset in long_chunks_, in `high`
        u64 count;
    };

    Bytes chunk_of(const Slot& slot) const {
        if (!slot.key.is_long()) return {reinterpret_cast<const u8*>(&slot.key), slot.key.size()};
        return {long_chunks_.data() + (slot.key.high - Key::kLong), slot.key.size()};
    }
    size_t home(Key key) const {
        key.high = std::min(key.high, Key::kLong);
        return key.hash(seed_) >> shift_;
    }
    Slot& find_or_insert(Key key, Bytes chunk);
    void make_room(size_t more);

    Pages<Slot> slots_;  // open addressing, linear probing
    std::vector<u8> long_chunks_;
    size_t size_ = 0;
    int shift_ = 52;
    u64 seed_;
};

}  // namespace gutenbpe
