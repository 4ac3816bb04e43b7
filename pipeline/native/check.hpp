// Checks a tokenizer's merges from the tokens' sizes alone, before any token is spelled out.
#pragma once

#include <string>
#include <vector>

#include "pair_map.hpp"

namespace gutenbpe {

// Returns how many different ids the bytes and merges have. The arguments are Merger's.
inline size_t check_merges(std::span<const u32> byte_ids, std::span<const u32> pairs,
                           std::span<const u32> merge_ids, size_t most_bytes) {
    if (pairs.size() != 2 * merge_ids.size()) throw BadInput("each merge needs one id");
    std::vector<size_t> sizes;  // by id; 0 for one that doesn't exist yet
    size_t distinct = 0, total = 0;
    auto define = [&](u32 id, size_t size) {
        if (id >= sizes.size()) sizes.resize(size_t{id} + 1);
        distinct += !std::exchange(sizes[id], size);
    };
    for (const u32 id : byte_ids) define(id, 1);
    if (byte_ids.size() != 256 || distinct != 256)
        throw BadInput("the 256 bytes need 256 different ids");

    PairMap ranks;
    ranks.reserve(merge_ids.size());
    for (u32 rank = 0; rank < merge_ids.size(); ++rank) {
        auto refuse = [&](const std::string& why) {
            throw BadInput("merge " + std::to_string(rank) + why);
        };
        const u32 a = pairs[2 * rank], b = pairs[2 * rank + 1];
        for (const u32 id : {a, b})
            if (id >= sizes.size() || !sizes[id])
                refuse(" refers ahead, to id " + std::to_string(id) +
                       ", which is neither a byte nor made by an earlier merge");
        if (const u32 earlier = ranks.find(a, b); earlier != kNone)
            refuse(" repeats merge " + std::to_string(earlier));
        ranks.insert(a, b, rank);
        const size_t size = sizes[a] + sizes[b];
        define(merge_ids[rank], size);
        if ((total += size) > most_bytes)
            refuse(" takes the tokens past the limit of " + std::to_string(most_bytes >> 20) +
                   " MiB of memory");
    }
    return distinct;
}

}  // namespace gutenbpe
