#include "superwords/joins.hpp"

namespace gutenbpe {
namespace {

// A scanner passes its goal by less than a block of 64 bytes.
static_assert(Chunks::kGoal + 64 + kMostJoins < Chunks::kRoom);

// Whether a character may stand on either side of the space at a join.
bool may_join(Pattern pattern, Char c) {
    if (pattern == Pattern::deepseek) return (c.has(kCased) || c.has(kSymbol)) && !c.has(kHan);
    return c.kind == Letter || c.kind == Other;
}

bool is_join(Pattern pattern, const u8* begin, const u8* at, const u8* end) {
    return end - at > 1 && *at == ' ' && may_join(pattern, read_char_before(begin, at)) &&
           may_join(pattern, read_char(at + 1, end));
}

// What the bytes on either side of a space say of it, when their two values are or-ed together.
enum Verdict : u8 { kJoin = 0, kDecode = 1, kNoJoin = 3 };

std::array<u8, 256> verdicts_for(Pattern pattern) {
    std::array<u8, 256> verdicts;
    for (u32 byte = 0; byte < 256; ++byte)
        verdicts[byte] = byte >= 0x80                          ? kDecode
                         : may_join(pattern, char_of(byte, 1)) ? kJoin
                                                               : kNoJoin;
    return verdicts;
}

}  // namespace

void join_words(Pattern pattern, Chunks& words, const u8* end, size_t longest, Chunks& wide) {
    static const auto usual = verdicts_for(Pattern::gpt2), strict = verdicts_for(Pattern::deepseek);
    const u8* const verdicts = (pattern == Pattern::deepseek ? strict : usual).data();
    const u8* const text = words.text;
    size_t count = 0, joins = 0;
    wide.bounds[0] = 0;
    // No predictor can foresee the joins, so ASCII text takes no branch here.
    for (size_t i = 1, last = words.count; i < last; ++i) {
        const u32 start = words.bounds[i];
        const u8* const at = text + start;
        u8 verdict = verdicts[at[-1]] | verdicts[at[at + 1 < end]] | (*at != ' ') * kNoJoin;
        if (verdict == kDecode) [[unlikely]]
            verdict = is_join(pattern, text, at, end) ? kJoin : kNoJoin;
        const size_t is_joined = (verdict == kJoin) & (joins < kMostJoins);
        joins = (joins + 1) & -is_joined;
        wide.bounds[count + 1] = start;
        count += 1 - is_joined;
    }

    const u8 *const last_start = text + wide.bounds[count], *at = text + words.bounds[words.count];
    for (; joins < kMostJoins && is_join(pattern, text, at, end); ++joins) {
        at = with_pattern(pattern, [&]<Pattern P>() { return Matcher<P>{end}.chunk_end(at); });
        if (size_t(at - last_start) > longest) Chunks::refuse_chunk(longest);
        words.add(at, longest);
    }
    wide.text = text;
    wide.readable_end = words.readable_end;
    wide.words = &words;
    wide.count = count;
    wide.add(at, longest);
}

}  // namespace gutenbpe
