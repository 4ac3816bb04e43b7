#include <charconv>
#include <string_view>

#include "load/read.hpp"

namespace gutenbpe {
namespace {

constexpr auto kBase64Values = [] {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<u8, 256> values{};
    values.fill(0xFF);
    for (u8 value = 0; value < 64; ++value) values[u8(digits[value])] = value;
    return values;
}();

bool decode_base64(std::string_view text, std::vector<u8>& bytes) {
    if (text.empty() || text.size() % 4) return false;
    text.remove_suffix(text.ends_with("==") ? 2 : text.ends_with('='));
    bytes.clear();
    u32 bits = 0, held = 0;
    for (const u8 digit : text) {
        if (kBase64Values[digit] == 0xFF) return false;
        bits = bits << 6 | kBase64Values[digit];
        if ((held += 6) >= 8) bytes.push_back(u8(bits >> (held -= 8)));
    }
    return true;
}

}  // namespace

std::optional<TokenTable> read_ranks(Bytes file) {
    TokenTable ranks;
    std::vector<u8> token;
    for (std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
         !text.empty();) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        const size_t space = line.find(' ');
        if (space == line.npos || !decode_base64(line.substr(0, space), token)) return std::nullopt;
        u32 rank = kNone;
        const char* const end = line.data() + line.size();
        if (std::from_chars(line.data() + space + 1, end, rank).ptr != end || rank >= kMostIds ||
            ranks.has(rank))
            return std::nullopt;
        ranks.add(rank, token);
    }
    if (TokenIndex(ranks).has_repeats()) return std::nullopt;
    return ranks;
}

// tiktoken joins any two neighbours that make up a token, lowest rank first. Such neighbours have
// merged just as they would have on their own. So only one pair can ever make a token: the last one
// in encoding its own bytes. That takes only shorter tokens, so the shortest are settled first.
MergeList merges_of_ranks(const TokenTable& ranks, size_t longest_chunk, Poll poll) {
    MergeList merges{std::vector<u32>(256, kNone), {}, {}};
    std::vector<u32> ids;        // of the longer tokens; an index here is a rank for the merger
    std::vector<u64> by_length;  // size << 32 | index
    for (u32 id = 0; id < ranks.end_id(); ++id) {
        const size_t size = ranks.has(id) ? ranks[id].size() : 0;
        if (size == 1) merges.byte_ids[ranks[id][0]] = id;
        if (size < 2 || size > longest_chunk) continue;
        by_length.push_back(u64{size} << 32 | ids.size());
        ids.push_back(id);
    }
    std::ranges::stable_sort(by_length);

    Merger merger(merges.byte_ids, ids);
    std::vector<u32> pairs(2 * ids.size(), kNone), parts;
    for (const u64 entry : by_length) {
        const u32 rank = u32(entry);
        const Bytes token = ranks[ids[rank]];
        if (parts.size() == 2 && token.size() > 2) merger.index_byte_pairs();
        parts.resize(token.size());
        if (merger.merge(token, parts.data(), poll) != 2) continue;
        if (parts[0] == kNone || parts[1] == kNone) continue;
        merger.add(pairs[2 * rank] = parts[0], pairs[2 * rank + 1] = parts[1], rank);
    }
    for (size_t rank = 0; rank < ids.size(); ++rank)
        if (pairs[2 * rank] != kNone) merges.add(pairs[2 * rank], pairs[2 * rank + 1], ids[rank]);
    return merges;
}

}  // namespace gutenbpe
