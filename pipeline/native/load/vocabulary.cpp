#include "load/vocabulary.hpp"

#include <string>

namespace gutenbpe {
namespace {

[[noreturn]] void refuse_merge(size_t rank, const std::string& why) {
    throw BadInput("merge " + std::to_string(rank) + why);
}

// Which tokens the merges make from the bytes, whatever their order, and how long each is.
struct Derivation {
    std::vector<u32> sizes;   // by id; 0 for one that is not made
    std::vector<u32> makers;  // one merge for each token, after those for its parts
    size_t bytes = 0;         // of all the tokens
    size_t first_ahead = SIZE_MAX, unreached = 0;
    u32 first_ahead_part = kNone;

    // The part of a merge that is not made, or kNone.
    u32 lacking(const u32* pair) const {
        for (const u32 id : {pair[0], pair[1]})
            if (id >= sizes.size() || !sizes[id]) return id;
        return kNone;
    }

    Derivation(const MergeList& merges, size_t most_bytes) : unreached(merges.merge_ids.size()) {
        measure_bytes(merges);
        // A merge that lacks a part waits in that part's list, and is tried again once it is made.
        std::vector<u32> first_waiting(sizes.size(), kNone), next_waiting(unreached), ready;
        size_t total = 0;
        for (u32 rank = 0; rank < merges.merge_ids.size(); ++rank)
            for (ready.push_back(rank); !ready.empty();) {
                const u32 merge = ready.back(), *pair = &merges.pairs[2 * merge];
                ready.pop_back();
                if (const u32 part = lacking(pair); part != kNone) {
                    if (first_ahead == SIZE_MAX) first_ahead = merge, first_ahead_part = part;
                    if (part < sizes.size())
                        next_waiting[merge] = std::exchange(first_waiting[part], merge);
                    continue;
                }
                --unreached;
                const size_t size = size_t{sizes[pair[0]]} + sizes[pair[1]];
                if ((total += size) > most_bytes || size >= kNone)
                    refuse_merge(merge, " takes the tokens past the limit of " +
                                            std::to_string(most_bytes >> 20) + " MiB of memory");
                const u32 id = merges.merge_ids[merge];
                if (sizes[id]) continue;
                bytes += sizes[id] = u32(size);
                makers.push_back(merge);
                for (u32 next = first_waiting[id]; next != kNone; next = next_waiting[next])
                    ready.push_back(next);
            }
    }

    void measure_bytes(const MergeList& merges) {
        if (merges.pairs.size() != 2 * merges.merge_ids.size())
            throw BadInput("each merge needs one id");
        u32 highest = 0;
        for (const u32 id : merges.merge_ids) highest = std::max(highest, id);
        for (const u32 id : merges.byte_ids)
            if (id != kNone) highest = std::max(highest, id);
        if (highest >= kMostIds || merges.merge_ids.size() >= kMostIds)
            throw BadInput("a tokenizer has at most " + std::to_string(kMostIds) +
                           " ids, and fewer merges");
        sizes.resize(highest + 1);
        bool distinct = merges.byte_ids.size() == 256;
        for (const u32 id : merges.byte_ids)
            if (id != kNone) distinct &= !std::exchange(sizes[id], 1);
        if (!distinct) throw BadInput("the 256 bytes need 256 different ids");
    }
};

void check_parts(const MergeList& merges, const Derivation& made, Parts parts) {
    auto refuse = [](size_t rank, u32 part, const char* maker) {
        refuse_merge(rank, " refers ahead, to id " + std::to_string(part) +
                               ", which is neither a byte nor made by " + maker);
    };
    if (parts == Parts::earlier && made.first_ahead != SIZE_MAX)
        refuse(made.first_ahead, made.first_ahead_part, "an earlier merge");
    if (parts == Parts::made && made.unreached)
        for (size_t rank = 0;; ++rank)
            if (const u32 part = made.lacking(&merges.pairs[2 * rank]); part != kNone)
                refuse(rank, part, "other merges");
}

// Several merges may make one id, but only if they give the same bytes.
void check_shared_ids(const MergeList& merges, const TokenTable& tokens) {
    for (size_t rank = 0; rank < merges.merge_ids.size(); ++rank) {
        const u32 id = merges.merge_ids[rank], *pair = &merges.pairs[2 * rank];
        if (!tokens.is_joined(id, tokens[pair[0]], tokens[pair[1]]))
            throw BadInput("id " + std::to_string(id) + " of merge " + std::to_string(rank) +
                           " belongs to another token");
    }
}

MergeList without_unreached(const MergeList& merges, const Derivation& made) {
    MergeList kept{merges.byte_ids, {}, {}};
    kept.pairs.reserve(merges.pairs.size());
    kept.merge_ids.reserve(merges.merge_ids.size());
    for (size_t rank = 0; rank < merges.merge_ids.size(); ++rank)
        if (const u32* pair = &merges.pairs[2 * rank]; made.lacking(pair) == kNone)
            kept.add(pair[0], pair[1], merges.merge_ids[rank]);
    return kept;
}

}  // namespace

Vocabulary::Vocabulary(MergeList merges, Parts parts, size_t most_bytes)
    : merges_(std::move(merges)),
      tokens_(build_tokens(parts, most_bytes)),
      merger_(merges_.byte_ids, merges_.pairs, merges_.merge_ids) {}

TokenTable Vocabulary::build_tokens(Parts parts, size_t most_bytes) {
    const Derivation made(merges_, most_bytes);
    check_parts(merges_, made, parts);
    refers_ahead_ = made.first_ahead != SIZE_MAX;

    TokenTable tokens;
    tokens.reserve(made.sizes.size(), 256 + made.bytes);
    for (u32 value = 0; value < 256; ++value)
        if (const u8 byte = u8(value); merges_.byte_ids[byte] != kNone)
            tokens.add(merges_.byte_ids[byte], {&byte, 1});
    for (const u32 rank : made.makers)
        tokens.add_joined(merges_.merge_ids[rank], merges_.pairs[2 * rank],
                          merges_.pairs[2 * rank + 1]);
    if (made.unreached) {
        merges_ = without_unreached(merges_, made);
        refers_ahead_ = Derivation(merges_, most_bytes).first_ahead != SIZE_MAX;
    }
    if (parts != Parts::listed && made.makers.size() < merges_.merge_ids.size())
        check_shared_ids(merges_, tokens);
    return tokens;
}

}  // namespace gutenbpe
