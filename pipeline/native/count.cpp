#include "count.hpp"

#include <atomic>

namespace gutenbpe {

// Tables hash differently, or pouring one into another would pile its chunks up in one place.
Counter::Counter() : slots_(size_t{1} << 12) {
    static std::atomic<u64> made = 0;
    seed_ = ++made * kMix2;
}

void Counter::add(const Chunks& chunks) {
    make_room(chunks.count);
    // First ask for every slot, then use them: the cache misses overlap.
    Key keys[Chunks::kRoom];
    Slot* homes[Chunks::kRoom];
    const size_t count = chunks.count;
    Slot* const slots = slots_.begin();
    const u64 seed = seed_;
    const int shift = shift_;
    for (size_t i = 0; i < count; ++i) {
        const Key key = keys[i] = Key::of(chunks, i);
        __builtin_prefetch(homes[i] = slots + (key.hash(seed) >> shift));
    }
    for (size_t i = 0; i < count; ++i) {
        Slot* slot = homes[i];
        if ((slot->key.low ^ keys[i].low) | (slot->key.high ^ keys[i].high)) [[unlikely]]
            slot = &find_or_insert(keys[i], chunks[i]);
        ++slot->count;
    }
}

void Counter::add(Bytes chunk, u64 count) {
    make_room(1);
    find_or_insert(Key::of(chunk), chunk).count += count;
}

void Counter::add(const Counter& other) {
    if (&other == this) throw BadInput("a counter cannot be added to itself");
    for (size_t i = 0; i < other.slots_.size(); ++i) {
        if (i + 32 < other.slots_.size()) __builtin_prefetch(&slots_[home(other.slots_[i + 32].key)]);
        if (const Slot& slot = other.slots_[i]; slot.key.high) add(other.chunk_of(slot), slot.count);
    }
}

Counter::Slot& Counter::find_or_insert(Key key, Bytes chunk) {
    for (size_t index = home(key);; index = (index + 1) & (slots_.size() - 1)) {
        Slot& slot = slots_[index];
        if (!slot.key.high) {
            if (key.is_long()) {
                // Offset 0 stays unused, so a stored long key never equals one being looked up.
                if (long_chunks_.empty()) long_chunks_.push_back(0);
                key.high += long_chunks_.size();
                long_chunks_.insert(long_chunks_.end(), chunk.begin(), chunk.end());
            }
            slot.key = key;
            ++size_;
            return slot;
        }
        if (slot.key.low != key.low) continue;
        if (!key.is_long() ? slot.key.high == key.high
                           : slot.key.is_long() && std::ranges::equal(chunk_of(slot), chunk))
            return slot;
    }
}

void Counter::make_room(size_t more) {
    if ((size_ + more) * 8 <= slots_.size() * 5) return;
    const int doublings = slots_.size() < 1 << 17 ? 3 : 1;
    const Pages<Slot> old = std::exchange(slots_, Pages<Slot>(slots_.size() << doublings));
    shift_ -= doublings;
    for (const Slot& slot : old) {
        if (!slot.key.high) continue;
        // Of two rivals the more frequent gets the nearer slot: a second probe is a missed branch.
        Slot moving = slot;
        for (size_t index = home(slot.key); moving.key.high; index = (index + 1) & (slots_.size() - 1))
            if (!slots_[index].key.high || slots_[index].count < moving.count)
                std::swap(moving, slots_[index]);
    }
}

std::vector<u8> Counter::dump() const {
    std::vector<u8> out;
    for_each([&](Bytes chunk, u64 count) {
        const u64 head[] = {count, chunk.size()};
        out.insert(out.end(), reinterpret_cast<const u8*>(head), reinterpret_cast<const u8*>(head) + 12);
        out.insert(out.end(), chunk.begin(), chunk.end());
    });
    return out;
}

void Counter::add_dump(Bytes dump) {
    while (!dump.empty()) {
        const size_t size = dump.size() < 12 ? 0 : load64(&dump[4]) >> 32;
        if (size == 0 || size > dump.size() - 12) throw BadInput("the chunk counts are damaged");
        add(dump.subspan(12, size), load64(&dump[0]));
        dump = dump.subspan(12 + size);
    }
}

}  // namespace gutenbpe
