#include "merge.hpp"

#include <algorithm>
#include <functional>
#include <queue>

namespace gutenbpe {

Merger::Merger(std::span<const u32> byte_ids, std::span<const u32> pairs, std::span<const u32> merge_ids)
    : merge_ids_(merge_ids.begin(), merge_ids.end()), byte_pair_ranks_(1 << 16) {
    if (byte_ids.size() != 256 || pairs.size() != 2 * merge_ids.size() || merge_ids.size() >> 24)
        throw BadInput("the bytes, pairs and ids of this tokenizer do not belong together");
    std::ranges::copy(byte_ids, byte_ids_.begin());
    ranks_.reserve(merge_ids.size());
    for (u32 rank = 0; rank < merge_ids.size(); ++rank) ranks_.insert(pairs[2 * rank], pairs[2 * rank + 1], rank);
    for (u32 pair = 0; pair < 1 << 16; ++pair)
        byte_pair_ranks_[pair] = ranks_.find(byte_ids[pair >> 8], byte_ids[pair & 255]);
}

// Searches all the pairs for each merge, without branches: quadratic, but the fastest for words.
size_t Merger::merge_short(Bytes chunk, u32* ids) const {
    constexpr u32 kAbsent = kNone << 8;
    const u32 size = u32(chunk.size());
    u32 order[kShort];  // rank << 8 | position, of the pair that starts at each position
    u8 next[kShort], previous[kShort + 1];
    for (u32 at = 0; at < size; ++at) {
        ids[at] = byte_ids_[chunk[at]];
        order[at] = at + 1 < size ? byte_pair_ranks_[chunk[at] << 8 | chunk[at + 1]] << 8 | at : kNone;
        next[at] = u8(at + 1);
        previous[at + 1] = u8(at);
    }
    for (;;) {
        u32 best = kNone;
        for (u32 at = 0; at < size; ++at) best = std::min(best, order[at]);
        if (best >= kAbsent) break;
        const u32 at = best & 255, gone = next[at], after = next[gone];
        ids[at] = merge_ids_[best >> 8];
        next[at] = u8(after);
        previous[after] = u8(at);
        order[gone] = kNone;
        order[at] = after < size ? ranks_.find(ids[at], ids[after]) << 8 | at : kNone;
        if (at) order[previous[at]] = ranks_.find(ids[previous[at]], ids[at]) << 8 | previous[at];
    }
    size_t count = 0;
    for (u32 at = 0; at < size; at = next[at]) ids[count++] = ids[at];
    return count;
}

// The same with a heap, in n log n.
size_t Merger::merge_long(Bytes chunk, u32* ids, Poll poll) const {
    struct Link {
        u32 previous, next, rank;
    };
    const u32 size = u32(chunk.size());
    std::vector<Link> links(size + 1);
    std::priority_queue<u64, std::vector<u64>, std::greater<>> queue;  // rank << 32 | position
    auto offer = [&](u32 at) {
        links[at].rank = links[at].next < size ? ranks_.find(ids[at], ids[links[at].next]) : kNone;
        if (links[at].rank != kNone) queue.push(u64{links[at].rank} << 32 | at);
    };
    for (u32 at = 0; at < size; ++at) {
        ids[at] = byte_ids_[chunk[at]];
        links[at] = {at - 1, at + 1, kNone};
    }
    for (u32 at = 0; at < size; ++at) offer(at);
    for (size_t step = 1; !queue.empty(); ++step) {
        if (step % (1 << 18) == 0) poll();
        const u32 rank = u32(queue.top() >> 32), at = u32(queue.top());
        queue.pop();
        if (links[at].rank != rank) continue;
        Link& gone = links[links[at].next];
        ids[at] = merge_ids_[rank];
        gone.rank = kNone;
        links[at].next = gone.next;
        links[gone.next].previous = at;
        offer(at);
        if (at) offer(links[at].previous);
    }
    size_t count = 0;
    for (u32 at = 0; at < size; at = links[at].next) ids[count++] = ids[at];
    return count;
}

}  // namespace gutenbpe
