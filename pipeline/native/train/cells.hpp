// The distinct chunks as the trainer rewrites them: one array of ids, with walls between chunks.
//
// A token takes a cell for each id that it was made of, and its id stands in its first and last,
// so both its neighbours are one step away. Chunks of one count lie together, so that a whole block
// of cells has one weight. `Id` is the narrowest type that holds every id.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/pair_map.hpp"
#include "count/count.hpp"

namespace gutenbpe {

template <class Id>
class Cells {
  public:
    static constexpr Id kWall = Id(kNone);

    Id* ids() const { return ids_.begin(); }
    u32 size() const { return u32(weights_.size() * kBlock); }
    u64 weight(u32 at) const { return weights_[at / kBlock]; }

    // Each chunk is a sequence of `Given`.
    template <class Given>
    void lay_out(const Counter& counts, Poll poll) {
        Zones zones;
        counts.for_each([&](Bytes chunk, u64 count) {
            if (chunk.size() > sizeof(Given)) zones[count] += chunk.size() / sizeof(Given) + 1;
        });
        weights_ = {0};  // an empty block, so that every chunk has a wall before it
        for (auto& [count, cells] : zones.all) {
            const size_t blocks = (cells + kBlock - 1) / kBlock;
            if ((weights_.size() + blocks) * kBlock >= kNone)
                throw BadInput(
                    "the distinct chunks take more than the limit of 4 GiB; "
                    "train on less text, or with a pattern that cuts it finer");
            cells = size();  // from here on, where the zone's next chunk goes
            weights_.insert(weights_.end(), blocks, count);
        }
        ids_ = Pages<Id>(size());
        std::ranges::fill(ids_, kWall);
        size_t laid = 0;
        counts.for_each([&](Bytes chunk, u64 count) {
            if (chunk.size() <= sizeof(Given)) return;
            if (++laid % (1 << 20) == 0) poll();
            const size_t length = chunk.size() / sizeof(Given);
            size_t& next = zones[count];
            Id* const cells = ids() + std::exchange(next, next + length + 1);
            for (size_t i = 0; i < length; ++i) {
                Given id;
                std::memcpy(&id, &chunk[i * sizeof id], sizeof id);
                cells[i] = Id(id);
            }
        });
    }

    // Leaves each token one cell, where it has `spans[id]` now, and drops the chunks with no pair.
    void compact(std::span<const u32> spans) {
        Pages<Id> packed(size());  // only the part that is written takes memory
        std::vector<u64> weights{0};
        Id* out = std::fill_n(packed.begin(), kBlock, kWall);
        auto end_zone = [&](u64 weight) {
            while ((out - packed.begin()) % kBlock) *out++ = kWall;
            weights.resize((out - packed.begin()) / kBlock, weight);
        };
        u64 zone = 0;
        for (u32 at = 0; at < size(); ++at) {
            if (ids_[at] == kWall) continue;
            if (weight(at) != zone) end_zone(std::exchange(zone, weight(at)));
            Id* const first = out;
            for (; ids_[at] != kWall; at += spans[ids_[at]]) *out++ = ids_[at];
            if (out - first == 1) out = first;
            else *out++ = kWall;
        }
        end_zone(zone);
        ids_ = std::move(packed);
        weights_ = std::move(weights);
    }

    // Calls visit(a, b, at) for each pair. Each token must have one cell.
    void for_each_pair(auto&& visit) const {
        const Id* const cells = ids();
        for (u32 at = 1, end = size(); at < end; ++at)
            if (const Id a = cells[at - 1], b = cells[at]; std::max(a, b) != kWall)
                visit(u32{a}, u32{b}, at - 1);
    }

  private:
    static constexpr size_t kBlock = 32;

    // A number for each count.
    struct Zones {
        std::vector<std::pair<u64, size_t>> all;
        PairMap index;

        size_t& operator[](u64 count) {
            if (const u32 found = index.find(u32(count >> 32), u32(count)); found != kNone)
                return all[found].second;
            index.insert(u32(count >> 32), u32(count), u32(all.size()));
            return all.emplace_back(count, 0).second;
        }
    };

    Pages<Id> ids_;
    std::vector<u64> weights_;  // of each block
};

}  // namespace gutenbpe
