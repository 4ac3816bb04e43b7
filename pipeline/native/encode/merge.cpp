#include "encode/merge.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <string>

namespace gutenbpe {

Merger::Merger(std::span<const u32> byte_ids, std::span<const u32> merge_ids)
    : merge_ids_(merge_ids.begin(), merge_ids.end()), byte_pair_ranks_(1 << 16, kNone) {
    if (byte_ids.size() != 256 || merge_ids.size() >> 24)
        throw BadInput("the bytes and ids of this tokenizer do not belong together");
    std::ranges::copy(byte_ids, byte_ids_.begin());
    ranks_.reserve(merge_ids.size());
}

Merger::Merger(std::span<const u32> byte_ids, std::span<const u32> pairs,
               std::span<const u32> merge_ids)
    : Merger(byte_ids, merge_ids) {
    if (pairs.size() != 2 * merge_ids.size()) throw BadInput("each merge needs one id");
    constexpr size_t kAhead = 32;
    for (size_t at = 0; at < pairs.size(); at += 2) {
        if (at + kAhead < pairs.size()) ranks_.prefetch(pairs[at + kAhead], pairs[at + kAhead + 1]);
        add(pairs[at], pairs[at + 1], u32(at / 2));
    }
    index_byte_pairs();
}

void Merger::add(u32 a, u32 b, u32 rank) {
    if (const u32 earlier = ranks_.find(a, b); earlier != kNone)
        throw BadInput("merge " + std::to_string(rank) + " repeats merge " +
                       std::to_string(earlier));
    ranks_.insert(a, b, rank);
}

void Merger::index_byte_pairs() {
    for (u32 pair = 0; pair < 1 << 16; ++pair)
        byte_pair_ranks_[pair] = ranks_.find(byte_ids_[pair >> 8], byte_ids_[pair & 255]);
}

// Searches all the pairs for each merge, without branches: quadratic, but the fastest for words.
size_t Merger::merge_short(Bytes chunk, u32* out) const {
    constexpr u32 kAbsent = kNone << 8;
    const u32 size = u32(chunk.size());
    // Positions count from 1, with a token that joins nothing at either end.
    u32 ids[kShort + 2], order[kShort + 4];  // order: rank << 8 | position, of the pair there
    u8 next[kShort + 2], previous[kShort + 2];
    for (u32 at = 1; at <= size; ++at) {
        ids[at] = byte_ids_[chunk[at - 1]];
        order[at] = byte_pair_ranks_[chunk[at - 1] << 8 | chunk[std::min(at, size - 1)]] << 8 | at;
        next[at] = u8(at + 1);
        previous[at] = u8(at - 1);
    }
    ids[0] = ids[size + 1] = kNone;
    std::fill_n(order + size, 4, kNone);
    for (;;) {
        u32 best = kNone;
        for (u32 at = 1; at < size; at += 4) {
            best = std::min(best, std::min(std::min(order[at], order[at + 1]),
                                           std::min(order[at + 2], order[at + 3])));
            asm("" : "+r"(best));  // a vector load would stall on the stores just made
        }
        if (best >= kAbsent) break;
        const u32 at = best & 255, before = previous[at], gone = next[at], after = next[gone];
        const u32 merged = ids[at] = merge_ids_[best >> 8];
        next[at] = u8(after);
        previous[after] = u8(at);
        order[gone] = kNone;
        order[at] = ranks_.find(merged, ids[after]) << 8 | at;
        order[before] = ranks_.find(ids[before], merged) << 8 | before;
    }
    size_t count = 0;
    for (u32 at = 1; at <= size; at = next[at]) out[count++] = ids[at];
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
