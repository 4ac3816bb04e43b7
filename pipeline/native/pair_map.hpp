// A hash table from a pair of ids to a number.
#pragma once

#include <vector>

#include "base.hpp"

namespace gutenbpe {

class PairMap {
  public:
    // kNone if the pair is absent.
    u32 find(u32 a, u32 b) const { return slots_[index_of(a, b)].value; }

    void insert(u32 a, u32 b, u32 value) {
        reserve(++size_);
        slots_[index_of(a, b)] = {a, b, value};
    }

    // Kept sparse: most look-ups are for absent pairs, and those end at the first empty slot.
    void reserve(size_t size) {
        if (size * 3 <= slots_.size()) return;
        const auto old = std::exchange(slots_, std::vector<Slot>(std::bit_ceil(size * 3)));
        shift_ = std::countl_zero(u64{slots_.size()}) + 1;
        for (const Slot& slot : old)
            if (slot.value != kNone) slots_[index_of(slot.a, slot.b)] = slot;
    }

  private:
    struct Slot {
        u32 a = 0, b = 0, value = kNone;
    };

    size_t index_of(u32 a, u32 b) const {
        size_t index = (a * kMix2 + b * kMix) >> shift_;
        while (slots_[index].value != kNone && (slots_[index].a != a || slots_[index].b != b))
            index = (index + 1) & (slots_.size() - 1);
        return index;
    }

    std::vector<Slot> slots_ = std::vector<Slot>(16);
    size_t size_ = 0;
    int shift_ = 60;
};

}  // namespace gutenbpe
