#include "train.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

namespace gutenbpe {

Trainer::Trainer(Counter& counts, Options options, Poll poll) : options_(options) {
    for (int byte = 0; byte < 256; ++byte) tokens_.emplace_back(1, char(byte));
    sizes_.assign(256, 1);
    lay_out(counts, poll);
    counts = Counter();
    poll();
    index_byte_pairs();
}

void Trainer::lay_out(const Counter& counts, Poll poll) {
    size_t cells = 1;
    std::vector<u64> frequencies;
    frequencies.reserve(counts.size());
    counts.for_each([&](Bytes chunk, u64 count) {
        if (chunk.size() < 2) return;
        cells += chunk.size() + 1;
        frequencies.push_back(count);
    });
    if (cells >= kNone)
        throw BadInput(
            "the distinct chunks take more than the limit of 4 GiB; "
            "train on less text, or with a pattern that cuts it finer");

    // A merge turns at most one chunk into a single token. So before each of n merges, one of the
    // n most frequent chunks still holds a pair, and the winner is at least that frequent.
    floor_ = std::max<u64>(options_.min_frequency, 1);
    if (options_.merges && options_.merges <= frequencies.size()) {
        const auto nth = frequencies.begin() + (options_.merges - 1);
        std::nth_element(frequencies.begin(), nth, frequencies.end(), std::greater{});
        floor_ = std::max(floor_, *nth);
    }

    constexpr u32 kSmall = 1024;  // these counts are their own index, which keeps weights_ in cache
    for (u32 count = 0; count < kSmall; ++count) weights_.push_back(count);
    cells_ = Pages<Cell>(cells);
    Cell* cell = cells_.begin();
    *cell++ = {kNone, 0};
    size_t laid = 0;
    counts.for_each([&](Bytes chunk, u64 count) {
        if (chunk.size() < 2) return;
        if (++laid % (1 << 20) == 0) poll();
        const u32 weight = u32(count < kSmall ? count : weights_.size());
        if (count >= kSmall) weights_.push_back(count);
        for (const u8 byte : chunk) *cell++ = {byte, weight};
        *cell++ = {kNone, 0};
    });
}

void Trainer::index_byte_pairs() {
    // Each cell starts one pair, and is merged away at most once, which makes two more.
    positions_ = Pages<u32>(3 * cells_.size());
    auto for_each_pair = [&](auto&& visit) {
        for (u32 at = 1; at + 1 < cells_.size(); ++at)
            if (const u32 a = cells_[at].id, b = cells_[at + 1].id; (a | b) != kNone)
                visit(a << 8 | b, at);
    };
    std::vector<Tally> tallies(1 << 16);
    for_each_pair([&](u32 pair, u32 at) {
        tallies[pair].count += weights_[cells_[at].weight];
        ++tallies[pair].places;
    });
    for (u32 pair = 0; pair < tallies.size(); ++pair)
        tallies[pair].places = track(pair >> 8, pair & 255, tallies[pair]);
    for_each_pair([&](u32 pair, u32 at) {
        if (size_t& next = tallies[pair].places; next != kUntracked) positions_[next++] = at;
    });
}

// Queues a new pair, and returns where its positions go.
size_t Trainer::track(u32 a, u32 b, Tally tally) {
    if (tally.count < floor_) return kUntracked;
    const size_t first = std::exchange(positions_used_, positions_used_ + tally.places);
    pair_index_.insert(a, b, u32(pairs_.size()));
    push({tally.count, a, b, u32(pairs_.size())});
    pairs_.push_back({tally.count, first, positions_used_});
    return first;
}

bool Trainer::loses(const Candidate& x, const Candidate& y) const {
    if (x.count != y.count) return x.count < y.count;
    if (!options_.greatest_bytes) return std::tie(x.a, x.b) > std::tie(y.a, y.b);
    return x.a != y.a ? tokens_[x.a] < tokens_[y.a] : tokens_[x.b] < tokens_[y.b];
}

void Trainer::push(Candidate candidate) {
    if (candidate.count < floor_) return;
    if (candidate.count < waiting_.size()) return waiting_[candidate.count].push_back(candidate);
    queue_.push_back(candidate);
    std::ranges::push_heap(queue_, [this](auto& x, auto& y) { return loses(x, y); });
}

Trainer::Candidate Trainer::pop() {
    std::ranges::pop_heap(queue_, [this](auto& x, auto& y) { return loses(x, y); });
    const Candidate best = queue_.back();
    queue_.pop_back();
    return best;
}

bool Trainer::refill_queue() {
    while (queue_.empty() && !waiting_.empty()) {
        const std::vector<Candidate> next = std::move(waiting_.back());
        waiting_.pop_back();
        for (const auto& [stale, a, b, pair] : next) push({pairs_[pair].count, a, b, pair});
    }
    return !queue_.empty();
}

bool Trainer::advance() {
    for (size_t work = 0; work < 1 << 20; work += 32) {
        if (merges_.size() == options_.merges || !refill_queue()) return false;
        const auto [count, a, b, index] = pop();
        const Pair pair = pairs_[index];
        if (pair.count != count) {
            push({pair.count, a, b, index});
            continue;
        }
        if ((token_bytes_ += sizes_[a] + sizes_[b]) > options_.most_token_bytes)
            throw BadInput("by merge " + std::to_string(merges_.size()) +
                           " the tokens take more than the limit of " +
                           std::to_string(options_.most_token_bytes >> 20) +
                           " MiB; lower vocab_size, or raise min_frequency");
        const u32 merged = u32(tokens_.size());
        tokens_.push_back(tokens_[a] + tokens_[b]);
        sizes_.push_back(sizes_[a] + sizes_[b]);
        merges_.push_back({a, b, count});
        tallies_.resize(2 * tokens_.size());
        replace(a, b, pair, merged);
        update_pairs(a, b, merged);
        work += pair.last - pair.first;
    }
    return true;
}

// Replaces the pair from left to right, and tallies the tokens beside each new one.
void Trainer::replace(u32 a, u32 b, Pair pair, u32 merged) {
    constexpr size_t kAhead = 12;
    Cell* const cells = cells_.begin();
    const u32 size_a = sizes_[a], size = sizes_[merged];
    auto note = [&](u32 tally, u32 position, u64 weight) {
        if (tallies_[tally].places++ == 0) touched_.push_back(tally);
        tallies_[tally].count += weight;
        places_.push_back({tally, position});
    };
    for (size_t i = pair.first; i < std::min(pair.first + kAhead, pair.last); ++i)
        __builtin_prefetch(cells + positions_[i]);
    for (size_t i = pair.first; i < pair.last; ++i) {
        if (i + kAhead < pair.last) {
            __builtin_prefetch(cells + positions_[i + kAhead] - 1);
            __builtin_prefetch(cells + positions_[i + kAhead] + size);
        }
        const u32 at = positions_[i];
        if (cells[at].id != a || cells[at + size_a].id != b) continue;
        const u64 weight = weights_[cells[at].weight];
        cells[at + size_a].id = kNone;
        cells[at].id = cells[at + size - 1].id = merged;

        const u32 left = cells[at - 1].id, right = cells[at + size].id;
        if (left != kNone) note(2 * left, at - sizes_[left], weight);
        // If the pair follows at once, that occurrence will find this one on its left.
        const bool repeats = right == a && cells[at + size + size_a].id == b;
        if (right != kNone && !repeats) note(2 * right + 1, at, weight);
    }
}

// Moves the tallied counts from the pairs that the merge broke to those that it made.
void Trainer::update_pairs(u32 a, u32 b, u32 merged) {
    for (const u32 index : touched_)
        index % 2 ? pair_index_.prefetch(b, index / 2) : pair_index_.prefetch(index / 2, a);
    for (const u32 index : touched_) {
        Tally& tally = tallies_[index];
        const u32 neighbour = index / 2;
        const bool on_right = index % 2;
        const u32 broken = on_right ? pair_index_.find(b, neighbour)
                                    : pair_index_.find(neighbour == merged ? b : neighbour, a);
        if (broken != kNone) pairs_[broken].count -= tally.count;
        tally.places = on_right ? track(merged, neighbour, tally) : track(neighbour, merged, tally);
    }
    for (const auto [index, position] : places_)
        if (size_t& next = tallies_[index].places; next != kUntracked)
            positions_[next++] = position;
    for (const u32 index : touched_) tallies_[index] = {};
    touched_.clear();
    places_.clear();
}

}  // namespace gutenbpe
