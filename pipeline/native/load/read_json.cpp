#include "load/json_cursor.hpp"
#include "load/read.hpp"

namespace gutenbpe {
namespace {

constexpr auto require = JsonCursor::require;

bool is(Bytes key, std::string_view name) { return std::ranges::equal(key, name); }

// GPT-2's alphabet: the bytes that show nothing in Latin-1 move, in order, to U+0100 and up.
std::vector<u32> find_bytes(const TokenIndex& entries) {
    std::vector<u32> ids;
    for (u32 byte = 0, moved = 0x100; byte < 256; ++byte) {
        const bool invisible = byte <= 0x20 || (byte >= 0x7F && byte <= 0xA0) || byte == 0xAD;
        const u32 code = invisible ? moved++ : byte;
        const u8 one[] = {u8(code)}, two[] = {u8(0xC0 | code >> 6), u8(0x80 | (code & 0x3F))};
        ids.push_back(entries.find(code < 0x80 ? Bytes(one) : Bytes(two)));
    }
    return ids;
}

JsonLists read_vocab(JsonCursor& json) {
    TokenTable tokens;
    const Bytes text = json.members('{', '}', [&] {
        const Bytes token = json.key();
        const u32 id = json.whole_number(kMostIds);
        require(!tokens.has(id));
        tokens.add(id, token);
        json.forget_strings();
    });
    TokenIndex entries(std::move(tokens));
    require(!entries.has_repeats());
    MergeList merges{find_bytes(entries), {}, {}};
    return {text, {}, std::move(entries), std::move(merges)};
}

// A merge is written as "a b" or as ["a", "b"].
std::pair<Bytes, Bytes> read_merge(JsonCursor& json) {
    if (json.take('[')) {
        const Bytes a = json.string();
        json.expect(',');
        const Bytes b = json.string();
        json.expect(']');
        return {a, b};
    }
    const Bytes both = json.string();
    const size_t space = std::ranges::find(both, ' ') - both.begin();
    require(space < both.size());
    return {both.first(space), both.subspan(space + 1)};
}

// Merges nearly always come in the order of the ids that they make, which spares a look-up.
u32 find_joined(const TokenIndex& entries, Bytes a, Bytes b, u32 previous) {
    for (const u32 guess : {previous + 1, previous})
        if (entries.tokens().is_joined(guess, a, b)) return guess;
    std::vector<u8> joined(a.begin(), a.end());
    joined.insert(joined.end(), b.begin(), b.end());
    return entries.find(joined);
}

void read_merges(JsonCursor& json, JsonLists& lists) {
    const TokenIndex& entries = lists.entries;
    lists.merges.pairs.reserve(6 * entries.tokens().size());
    lists.merges.merge_ids.reserve(3 * entries.tokens().size());
    // Parts are looked up a few dozen at a time, so that their cache misses overlap.
    std::array<TokenIndex::Query, 64> parts;
    size_t waiting = 0;
    u32 id = kNone;
    auto look_up = [&] {
        for (size_t i = 0; i < waiting; i += 2) {
            const u32 a = entries.find(parts[i]), b = entries.find(parts[i + 1]);
            id = find_joined(entries, parts[i].token, parts[i + 1].token, id);
            require(a != kNone && b != kNone && id != kNone);
            lists.merges.add(a, b, id);
        }
        waiting = 0;
        json.forget_strings();
    };
    lists.merges_text = json.members('[', ']', [&] {
        const auto [a, b] = read_merge(json);
        parts[waiting++] = entries.ask(a);
        parts[waiting++] = entries.ask(b);
        if (waiting == parts.size()) look_up();
    });
    look_up();
}

JsonLists read_model(JsonCursor& json) {
    std::optional<JsonLists> lists;
    Bytes merges_before_vocab;
    json.members('{', '}', [&] {
        const Bytes key = json.key();
        if (is(key, "vocab")) {
            require(!lists);
            lists = read_vocab(json);
        } else if (is(key, "merges") && lists) {
            require(lists->merges_text.empty());
            read_merges(json, *lists);
        } else {
            const u8* const start = json.position();
            json.skip_value();
            if (is(key, "merges")) merges_before_vocab = {start, json.position()};
        }
    });
    require(lists.has_value());
    if (lists->merges_text.empty()) {
        JsonCursor merges(merges_before_vocab);
        read_merges(merges, *lists);
    }
    return std::move(*lists);
}

}  // namespace

std::optional<JsonLists> read_json_lists(Bytes file) {
    try {
        JsonCursor json(file);
        json.expect('{');
        while (!is(json.key(), "model")) {
            json.skip_value();
            json.expect(',');
            json.forget_strings();
        }
        return read_model(json);
    } catch (const JsonCursor::Unexpected&) {
        return std::nullopt;
    }
}

}  // namespace gutenbpe
