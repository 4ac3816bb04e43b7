#include "prepare/splitter.hpp"

namespace gutenbpe {
namespace {

u32 next_length(Lengths& given) {
    if (given.empty() || !(given[0] & ~kSpaceAdded))
        throw BadInput("the chunks do not cover the text");
    return std::exchange(given, given.subspan(1))[0];
}

const u8* skip_characters(const u8* at, const u8* end, u32 count) {
    for (; count && at < end; --count) at += read_valid_char(at, end).size;
    return at;
}

}  // namespace

void Splitter::take_given(Chunks& out, const u8* end, Lengths& given) const {
    for (const u8* at = out.text; at < end && out.has_room();)
        out.add(at = skip_characters(at, end, next_length(given) & ~kSpaceAdded), longest_chunk);
}

std::vector<size_t> Splitter::added_spaces(Bytes segment, Lengths* given) const {
    std::vector<size_t> offsets;
    if (!adds_spaces) return offsets;
    if (!given && segment[0] != ' ') offsets.push_back(0);
    for (const u8 *at = segment.data(), *end = at + segment.size(); given && at < end;) {
        const u32 length = next_length(*given), added = length >= kSpaceAdded;
        if (added) offsets.push_back(at - segment.data());
        at = skip_characters(at, end, (length & ~kSpaceAdded) - added);
    }
    if (offsets.size() > segment.size()) throw BadInput("the chunks do not cover the text");
    return offsets;
}

Bytes Splitter::with_spaces(Bytes segment, Lengths* given, std::vector<u8>& scratch) const {
    scratch.clear();
    auto copied = segment.begin();
    for (const size_t offset : added_spaces(segment, given)) {
        scratch.insert(scratch.end(), copied, segment.begin() + offset);
        scratch.push_back(' ');
        copied = segment.begin() + offset;
    }
    if (scratch.empty()) return segment;
    scratch.insert(scratch.end(), copied, segment.end());
    return scratch;
}

}  // namespace gutenbpe
