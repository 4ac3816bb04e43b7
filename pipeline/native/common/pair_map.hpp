// A hash table from a pair of ids to a number.
#pragma once

#include "common/base.hpp"

namespace gutenbpe {

// About half of all look-ups fail, which no branch predictor can foresee. So a bucket has two
// places that are compared without branching, and only the few that overflowed lead on to the next.
class PairMap {
  public:
    // kNone if the pair is absent.
    u32 find(u32 a, u32 b) const {
        const u64 key = u64{a} << 32 | b;
        const size_t bit = filter_bit(key);
        const size_t may_hold = -(filter_[bit / 64] >> bit % 64 & 1);
        for (size_t index = home(key) & may_hold;; index = after(index)) {
            const Bucket& bucket = buckets_[index];
            const u32 value = ~((bucket.inverted[0] & -u32(bucket.keys[0] == key)) |
                                (bucket.inverted[1] & -u32(bucket.keys[1] == key)));
            if ((value & bucket.overflowed & may_hold) != kNone) [[likely]]
                return value;
        }
    }

    void prefetch(u32 a, u32 b) const { __builtin_prefetch(&buckets_[home(u64{a} << 32 | b)]); }

    void insert(u32 a, u32 b, u32 value) {
        reserve(++size_);
        place(u64{a} << 32 | b, value);
    }

    void reserve(size_t size) {
        if (size <= buckets_.size()) return;
        const auto old = std::exchange(buckets_, Pages<Bucket>(std::bit_ceil(size)));
        shift_ = std::countl_zero(u64{buckets_.size()}) + 1;
        filter_ = Pages<u64>(buckets_.size() / 4);
        for (const Bucket& bucket : old)
            for (u32 i = 0; i < bucket.used; ++i) place(bucket.keys[i], ~bucket.inverted[i]);
    }

  private:
    struct alignas(32) Bucket {
        u64 keys[2];
        u32 inverted[2];  // the values, so that a bucket of zeros holds kNone
        u32 used;
        u32 overflowed;  // kNone for yes
    };

    size_t home(u64 key) const { return key * kMix2 >> shift_; }
    size_t filter_bit(u64 key) const { return key * kMix2 >> (shift_ - 4); }
    size_t after(size_t index) const { return (index + 1) & (buckets_.size() - 1); }

    void place(u64 key, u32 value) {
        filter_[filter_bit(key) / 64] |= u64{1} << filter_bit(key) % 64;
        size_t index = home(key);
        for (; buckets_[index].used == 2; index = after(index)) buckets_[index].overflowed = kNone;
        Bucket& bucket = buckets_[index];
        bucket.keys[bucket.used] = key;
        bucket.inverted[bucket.used++] = ~value;
    }

    Pages<Bucket> buckets_{16};
    // A bit for each hash that is present. It stays in the cache, and sends most absent pairs to
    // bucket 0, which does too.
    Pages<u64> filter_{4};
    size_t size_ = 0;
    int shift_ = 60;
};

}  // namespace gutenbpe
