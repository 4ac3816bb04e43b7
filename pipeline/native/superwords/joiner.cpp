#include "superwords/joiner.hpp"

namespace gutenbpe {
namespace {

// Of what may stand on either side of a join. A piece of a character counts as no space.
bool ends_with_space(Bytes token) {
    return read_char_before(token.data(), token.data() + token.size()).kind == Space;
}
bool may_start_word(Bytes token) {
    if (token[0] != ' ') return false;
    return token.size() == 1 || read_char(&token[1], token.data() + token.size()).kind != Space;
}

constexpr u32 kFew = 128;  // a chunk of more ids than this is merged from its bytes

// A pair's rank times kFew. With its position added, the lowest is the leftmost of the lowest rank.
using Order = std::int32_t;
constexpr Order order_of(u32 rank) { return Order(rank % kMostIds * kFew); }
constexpr Order kNoMerge = order_of(kNone);
constexpr u32 kAtOnce = 16;

// The lowest order plus position. Reads up to kAtOnce orders too many.
Order lowest(const Order* orders, u32 count) {
    using Four = Order __attribute__((vector_size(16)));
    Four best = Four{} + kNoMerge, positions{0, 1, 2, 3};
    for (const Order* end = orders + count; orders < end;)
        for (u32 step = 0; step < kAtOnce / 4; ++step, orders += 4, positions += 4) {
            Four four;
            std::memcpy(&four, orders, sizeof four);
            four |= positions & (kFew - 1);
            best = (four < best) & (positions < Order(count)) ? four : best;
        }
    return std::min(std::min(best[0], best[1]), std::min(best[2], best[3]));
}

}  // namespace

// The ids of some chunks. kNone stands around each chunk, and where an id was merged away.
struct Joiner::Row {
    std::vector<u32> ids;
    std::vector<Order> orders;       // of the pair that starts here
    std::vector<u16> back, forward;  // how far it is to each neighbour
    u32 starts[Chunks::kRoom];

    explicit Row(size_t size)
        : ids(size + 1), orders(size + kAtOnce), back(size + 1, 1), forward(back) {}

    u32 size_of(u32 chunk) const { return starts[chunk + 1] - starts[chunk] - 1; }

    // Writes the ids of these chunks, and one more past the end that it returns.
    template <class Id>
    Id* write(u32 first_chunk, u32 end_chunk, Id* out) const {
        for (u32 at = starts[first_chunk], end = starts[end_chunk]; at < end; ++at) {
            *out = Id(ids[at]);
            out += ids[at] != kNone;
        }
        return out;
    }
};

Joiner::Joiner(const Vocabulary& vocabulary, std::optional<TokenIndex> whole_chunks, Poll poll)
    : vocabulary_(vocabulary),
      whole_chunks_(std::move(whole_chunks)),
      poll_(poll),
      early_count_(count_early()),
      early_(vocabulary.merges().byte_ids,
             std::span(vocabulary.merges().pairs).first(2 * early_count_),
             std::span(vocabulary.merges().merge_ids).first(early_count_)),
      sizes_(vocabulary.tokens().end_id()) {
    const MergeList& merges = vocabulary.merges();
    for (u32 id = 0; id < sizes_.size(); ++id)
        if (vocabulary.tokens().has(id)) sizes_[id] = u32(vocabulary.tokens()[id].size());

    // In an imported tokenizer, a late merge may make a part of an early one.
    std::vector<bool> is_late(sizes_.size());
    for (const u32 id : std::span(merges.merge_ids).subspan(early_count_)) is_late[id] = true;
    const auto early_parts = std::span(merges.pairs).first(2 * early_count_);
    const bool needs_all = std::ranges::any_of(early_parts, [&](u32 id) { return is_late[id]; });
    const size_t first = needs_all ? 0 : early_count_;
    late_ranks_.reserve(2 * (merges.merge_ids.size() - first));
    for (size_t rank = first; rank < merges.merge_ids.size(); ++rank)
        late_ranks_.insert(merges.pairs[2 * rank], merges.pairs[2 * rank + 1], u32(rank));
}

// Also notes the risky bytes.
size_t Joiner::count_early() {
    const std::vector<u32>& pairs = vocabulary_.merges().pairs;
    const TokenTable& tokens = vocabulary_.tokens();
    for (size_t rank = 0; rank < pairs.size() / 2; ++rank) {
        const Bytes left = tokens[pairs[2 * rank]], right = tokens[pairs[2 * rank + 1]];
        if (!may_start_word(right) || ends_with_space(left)) continue;
        if (!std::ranges::all_of(left, is_continuation)) return rank;
        risky_bytes_.set(left.back());
    }
    return pairs.size() / 2;
}

bool Joiner::may_cross_early(Bytes chunk) const {
    for (size_t at = 1; at < chunk.size(); ++at)
        if (risky_bytes_[chunk[at - 1]] && chunk[at] == ' ') return true;
    return false;
}

template <class Id>
void Joiner::lay_out(const Chunks& chunks, std::span<const Id> ids, Row& row) const {
    row.ids[0] = kNone;
    row.starts[0] = 1;
    for (u32 i = 0, at = 1, chunk = 0, bytes = 0; i < ids.size(); ++i) {
        const u32 id = ids[i], following = ids[i + (i + 1 < ids.size())];
        const u32 is_last = (bytes += sizes_[id]) == chunks.bounds[chunk + 1];
        row.ids[at] = id;
        row.ids[at + 1] = kNone;
        row.orders[at] = order_of(late_ranks_.find(id, following) | -is_last);
        row.starts[chunk + 1] = at += 1 + is_last;
        chunk += is_last;
    }
}

// Each round makes one merge in every chunk that has one left. So no branch depends on a chunk's
// number of merges, and the look-ups of different chunks overlap.
void Joiner::merge_late(Row& row, u32* active, size_t count) const {
    const u32* const merge_ids = vocabulary_.merges().merge_ids.data();
    Order best[Chunks::kRoom];
    while (count) {
        size_t left = 0;
        for (const u32 chunk : std::span(active, count)) {
            active[left] = chunk;
            best[left] = lowest(&row.orders[row.starts[chunk]], row.size_of(chunk));
            left += best[left] < kNoMerge;
        }
        count = left;
        for (size_t i = 0; i < count; ++i) {
            const u32 at = row.starts[active[i]] + best[i] % kFew;
            const u32 before = at - row.back[at], gone = at + row.forward[at];
            const u32 after = gone + row.forward[gone];
            const u32 merged = row.ids[at] = merge_ids[best[i] / kFew];
            row.forward[at] = row.back[after] = u16(after - at);
            row.ids[gone] = kNone;
            row.orders[gone] = kNoMerge;
            row.orders[at] = order_of(late_ranks_.find(merged, row.ids[after]));
            row.orders[before] = order_of(late_ranks_.find(row.ids[before], merged));
        }
    }
}

template <class Id>
Id* Joiner::finish(const Chunks& chunks, Id* first, Id* last) const {
    const bool has_risk = risky_bytes_.any();
    if (early_count_ == vocabulary_.merges().merge_ids.size() && !has_risk && !whole_chunks_)
        return last;
    Row row(last - first + chunks.count);
    lay_out<Id>(chunks, {first, last}, row);

    u32 usual[Chunks::kRoom], unusual[Chunks::kRoom];
    size_t usual_count = 0, unusual_count = 0;
    for (u32 chunk = 0; chunk < chunks.count; ++chunk) {
        if (row.size_of(chunk) > kFew || (has_risk && may_cross_early(chunks[chunk])) ||
            whole_id(chunks[chunk]) != kNone) [[unlikely]] {
            unusual[unusual_count++] = chunk;
            continue;
        }
        usual[usual_count] = chunk;
        usual_count += row.size_of(chunk) > 1;
    }
    merge_late(row, usual, usual_count);

    Id* out = first;
    u32 written = 0;
    for (const u32 chunk : std::span(unusual, unusual_count)) {
        out = row.write(std::exchange(written, chunk + 1), chunk, out);
        out = std::ranges::copy(encode_from_bytes(chunks[chunk]), out).out;
    }
    return row.write(written, u32(chunks.count), out);
}

std::vector<u32> Joiner::encode_from_bytes(Bytes chunk) const {
    if (const u32 id = whole_id(chunk); id != kNone) return {id};
    std::vector<u32> ids(chunk.size());
    ids.resize(vocabulary_.merger().merge(chunk, ids.data(), poll_));
    return ids;
}

template u16* Joiner::finish(const Chunks&, u16*, u16*) const;
template u32* Joiner::finish(const Chunks&, u32*, u32*) const;

}  // namespace gutenbpe
