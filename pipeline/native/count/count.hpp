// How often each distinct chunk occurs. Each thread fills its own Counter.
//
// Entries lie in order of first appearance, behind a hash table of their numbers. So the frequent
// chunks, which come early, share cache lines and pages, and get the first choice of slots.
#pragma once

#include <vector>

#include "count/key.hpp"

namespace gutenbpe {

inline constexpr const char* kCountTooHigh = "the weighted counts do not fit in 64 bits";

class Counter {
  public:
    void add(const Chunks& chunks);
    void add(Bytes chunk, u64 count);
    void add(const Counter& other, u64 weight = 1);
    // A sequence of tokens is a chunk too: the bytes of its ids. kNone is a wall between two.
    void add_ids(std::span<const u32> ids, u64 count) {
        add({reinterpret_cast<const u8*>(ids.data()), ids.size_bytes()}, count);
    }
    size_t size() const { return used_ - 1; }

    // Calls visit(Bytes, count) for each chunk.
    void for_each(auto&& visit) const {
        for (size_t i = 1; i < used_; ++i) visit(chunk_of(entries_[i]), entries_[i].count);
    }

    // The counts as bytes: a count (8 bytes), a size (4) and the bytes of each chunk. With
    // `sorted`, the chunks are in the order of their bytes, so equal counts give an equal dump.
    std::vector<u8> dump(bool sorted) const;
    void add_dump(Bytes dump);

    // What one occurrence counts for, on average, where groups of text have weights.
    u64 unit = 1;

  private:
    struct Entry {
        Key key;  // a long chunk's also has its offset in long_chunks_, in `high`
        u64 count;
    };

    Bytes chunk_of(const Entry& entry) const {
        if (!entry.key.is_long())
            return {reinterpret_cast<const u8*>(&entry.key), entry.key.size()};
        return {long_chunks_.data() + (entry.key.high - Key::kLong), entry.key.size()};
    }
    size_t home(Key key) const {
        key.high = std::min(key.high, Key::kLong);
        return key.hash() >> shift_;
    }
    Entry& find_or_insert(Key key, Bytes chunk);
    void make_room(size_t more);

    Pages<u32> slots_{
        1 << 12};  // linear probing; 0 is empty, and names an entry that nothing equals
    Pages<Entry> entries_{1 << 10};
    size_t used_ = 1;
    int shift_ = 64 - 12;
    // Offset 0 stays unused, so a stored long key never equals one that is being looked up.
    std::vector<u8> long_chunks_ = std::vector<u8>(1);
};

}  // namespace gutenbpe
