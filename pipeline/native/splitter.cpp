#include "splitter.hpp"

namespace gutenbpe {
namespace {

constexpr size_t kLookahead =
    8;  // more bytes than a chunk with something visible looks past its end
constexpr size_t kQuickSearch = 4096;

bool is_all_space(Bytes chunk) {
    const u8* end = chunk.data() + chunk.size();
    for (const u8* at = chunk.data(); at < end;) {
        const Char c = read_valid_char(at, end);
        if (c.kind != Space) return false;
        at += c.size;
    }
    return true;
}

}  // namespace

void Splitter::take_given(Chunks& out, const u8* end, Lengths& given) const {
    for (const u8* at = out.text; at < end && out.has_room(); given = given.subspan(1)) {
        if (given.empty() || given[0] == 0) throw BadInput("the chunks do not cover the text");
        for (u32 left = given[0]; left && at < end; --left) at += read_valid_char(at, end).size;
        out.add(at, longest_chunk);
    }
}

size_t Splitter::settled(Bytes text) const {
    // A special token that starts after the horizon may not have arrived whole.
    if (text.size() <= specials.longest() + kLookahead) return 0;
    const size_t horizon = text.size() - specials.longest() - 1;
    // Under all four patterns, a space after something visible starts a chunk.
    if (pattern != Pattern::none)
        for (size_t at = horizon; at > 0 && at + kQuickSearch > horizon; --at)
            if (text[at] == ' ' && text[at - 1] > ' ' && text[at - 1] < 0x80 &&
                !special_spans(text, at))
                return at;
    return settled_by_scanning(text, horizon);
}

bool Splitter::special_spans(Bytes text, size_t position) const {
    for (size_t back = 1; back < specials.longest() && back <= position; ++back)
        if (specials.match_at(&text[position - back], text.data() + text.size()).size > back)
            return true;
    return false;
}

size_t Splitter::settled_by_scanning(Bytes text, size_t horizon) const {
    const u8 *begin = text.data(), *end = begin + text.size(), *stop = begin + horizon,
             *cut = begin;
    for (auto match = specials.find(cut, end); match.at <= stop; match = specials.find(cut, end))
        cut = match.at + match.size;
    for (int i = 0; i < 3 && stop > cut && is_continuation(*stop); ++i) --stop;
    if (pattern == Pattern::none || stop <= cut) return cut - begin;
    // Whitespace splits differently at the end of a text (\s+(?!\S)), so no cut may follow it.
    auto on_chunks = [&](const Chunks& chunks) {
        for (size_t i = chunks.count; i-- > 0;) {
            const u8* chunk_end = chunks.text + chunks.bounds[i + 1];
            if (size_t(stop - chunk_end) < kLookahead) continue;
            if (pattern != Pattern::code && is_all_space(chunks[i])) continue;
            cut = chunk_end;
            break;
        }
    };
    split(Bytes(cut, stop), nullptr, on_chunks, [](u32) {});
    return cut - begin;
}

}  // namespace gutenbpe
