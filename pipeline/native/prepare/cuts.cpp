// Where a stream may be cut, so that its two sides split as the whole does.
#include "prepare/splitter.hpp"

namespace gutenbpe {
namespace {

constexpr size_t kLookahead = 8;  // more bytes than a visible chunk looks past the next one's end
constexpr size_t kQuickSearch = 4096;

bool is_nfc(Bytes text) {
    std::vector<u8> scratch;
    return to_nfc(text, scratch).data() == text.data();
}

}  // namespace

// How far from a cut a token may have a say.
size_t Splitter::reach() const {
    return std::max(specials.longest(), normalized_specials.longest()) + kLookahead;
}

size_t Splitter::settled(Bytes text) const {
    if (text.size() <= reach()) return 0;
    const size_t horizon = text.size() - reach();
    auto search = [&](size_t first, size_t last) {
        for (size_t at = last; at > first && pattern != Pattern::none; --at)
            if (starts_chunk(text, at) && allows_cut(text, at)) return at;
        return size_t{0};
    };
    const size_t near = horizon - std::min(horizon, kQuickSearch);
    if (const size_t cut = search(near, horizon)) return cut;
    const bool is_plain = !specials.all_options() && !normalized_specials.longest() &&
                          !adds_spaces && pattern != Pattern::none && (!nfc || is_nfc(text));
    const size_t cut = settled_by_scanning(text, horizon, is_plain);
    return is_plain ? cut : std::max(cut, search(cut, near));
}

// A space after something visible starts a chunk, though under a wide pattern only after a digit.
// So does a line break, comma or full stop after a letter that the pattern knows.
bool Splitter::starts_chunk(Bytes text, size_t position) const {
    const u8* at = text.data() + position;
    const u32 next = read_char(at, text.data() + text.size()).code;
    if (next != ' ' && next != '\n' && next != ',' && next != U'。' && next != U'，') return false;
    const Char last = read_char_before(text.data(), at);
    if (next == ' ') return is_wide ? last.kind == Number : last.kind != Space;
    const bool is_known = last.size == 1 || knows_unicode_words(pattern);
    return is_known && last.kind == Letter && !last.has(kUnstable);
}

bool Splitter::allows_cut(Bytes text, size_t position) const {
    if (position == 0 || position > text.size() || text.size() - position < reach()) return false;
    const u8* at = text.data() + position;
    const Char last = read_char_before(text.data(), at);
    const Char next = read_char(at, text.data() + text.size());
    const u8 options = specials.all_options() | normalized_specials.all_options();
    if (!last.size || !next.size || (nfc && next.has(kUnstable)) || (adds_spaces && *at != ' '))
        return false;
    if (last.kind == Space && (options || normalized_specials.longest())) return false;
    if (nfc && (normalized_specials.has_inner_cut() || normalized_specials.all_options())) {
        // These tokens can be looked for only where NFC leaves the text as it is.
        const size_t first = position - std::min(position, reach());
        if (!is_nfc(text.subspan(first, position + reach() - first))) return false;
    }
    return !specials.forbids_cut(text, position) &&
           !normalized_specials.forbids_cut(text, position);
}

// After the last token, or in text that only the pattern touches, after one of the last chunks.
size_t Splitter::settled_by_scanning(Bytes text, size_t horizon, bool is_plain) const {
    const u8 *begin = text.data(), *stop = begin + horizon, *cut = begin;
    if (specials.all_options() & Specials::kSingleWord) return 0;
    auto on_token = [&](const Specials::Match& match) {
        const u8* last_start = match.options ? match.at + match.size : match.at;
        if (last_start <= stop && !(match.options & Specials::kStripRight))
            cut = match.at + match.size;
    };
    specials.cut(text, [](Bytes) {}, on_token);
    for (int i = 0; i < 3 && stop > cut && is_continuation(*stop); ++i) --stop;
    if (!is_plain || stop <= cut) return cut - begin;
    // Whitespace splits differently at the end of a text (\s+(?!\S)), so no cut may follow it.
    // Under o200k a word's end depends on all the capitals after it, so the next chunk must be
    // whole too.
    const u8* candidate = cut;
    auto on_chunks = [&](const Chunks& chunks) {
        for (size_t i = 0; i < chunks.count; ++i) {
            const u8* chunk_end = chunks.text + chunks.bounds[i + 1];
            if (size_t(stop - chunk_end) < kLookahead) return;
            cut = candidate;
            if (pattern == Pattern::code || !is_all_space(chunks[i])) candidate = chunk_end;
        }
    };
    split(Bytes(cut, stop), nullptr, on_chunks, [](u32) {});
    return cut - begin;
}

}  // namespace gutenbpe
