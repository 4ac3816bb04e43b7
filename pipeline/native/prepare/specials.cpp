#include "prepare/specials.hpp"

namespace gutenbpe {

void Specials::add(Bytes token, u32 id, u8 options) {
    if (token.empty()) throw BadInput("a special token cannot be empty");
    if (!roots_[token[0]]) roots_[token[0]] = u32(nodes_.size()), nodes_.emplace_back();
    u32 node = roots_[token[0]];
    for (const u8 byte : token.subspan(1)) {
        auto& children = nodes_[node].children;
        const auto child = std::ranges::find(children, byte, &std::pair<u8, u32>::first);
        node = child != children.end() ? child->second
                                       : children.emplace_back(byte, u32(nodes_.size())).second;
        if (node == nodes_.size()) nodes_.emplace_back();
    }
    nodes_[node].id = id;
    nodes_[node].options = options;

    if (token.size() >= 4) long_openings_.set(hash_of_four(token.data()));
    else if (token.size() > 1) short_openings_.set(token[0] | token[1] << 8);
    else
        for (u32 second = 0; second < 256; ++second) short_openings_.set(token[0] | second << 8);
    if (token.size() > 1 && openings_.size() <= kFewOpenings)
        if (const std::pair opening(token[0], token[1]); !std::ranges::count(openings_, opening))
            openings_.push_back(opening);
    shared_first_ = !longest_ || shared_first_ == token[0] ? token[0] : -1;
    longest_ = std::max(longest_, token.size());
    shortest_ = std::min(shortest_, token.size());
    all_options_ |= options;
    has_inner_cut_ |= std::ranges::any_of(token, [](u8 byte) { return byte != ' '; });
}

bool Specials::forbids_cut(Bytes text, size_t position) const {
    for (size_t back = 0; back <= longest_ && back <= position; ++back) {
        const Match match = match_at(text.data() + position - back, text.data() + text.size());
        if (match.options ? match.size >= back : back && match.size > back) return true;
    }
    return false;
}

Specials::Match Specials::find(const u8* at, const u8* end) const {
    for (; longest_ && (at = candidate(at, end)) < end; ++at)
        if (const Match match = match_at(at, end); match.size) return match;
    return {end, 0, kNone, 0};
}

// Skips bytes where no token starts.
const u8* Specials::candidate(const u8* at, const u8* end) const {
    if (shared_first_ >= 0 && shared_first_ != ' ' && at < end) {
        const void* found = std::memchr(at, shared_first_, end - at);
        return found ? static_cast<const u8*>(found) : end;
    }
    if (openings_.size() <= kFewOpenings && shortest_ > 1)
        for (; end - at > 16; at += 16) {
            const Lanes first = load_lanes(at), second = load_lanes(at + 1);
            Lanes found{};
            for (const auto& [a, b] : openings_) found |= Lanes((first == a) & (second == b));
            if (const int lane = first_lane(found); lane < 16) return at + lane;
        }
    for (; end - at >= 4; ++at)
        if (long_openings_[hash_of_four(at)] | short_openings_[at[0] | at[1] << 8]) break;
    return at;
}

Specials::Match Specials::match_at(const u8* at, const u8* end) const {
    Match best{at, 0, kNone, 0};
    const u8* next = at;
    for (u32 index = at < end ? roots_[*next++] : 0; index;) {
        const Node& node = nodes_[index];
        if (node.id != kNone) best = {at, size_t(next - at), node.id, node.options};
        if (next == end) break;
        const auto child = std::ranges::find(node.children, *next++, &std::pair<u8, u32>::first);
        index = child == node.children.end() ? 0 : child->second;
    }
    return best;
}

// The match with the whitespace that it takes, or an empty one. The last match ended at `done`.
Specials::Match Specials::with_options(Match match, Bytes text, const u8* done) {
    const u8 *begin = text.data(), *end = begin + text.size();
    const u8 *start = match.at, *stop = start + match.size;
    match.size = 0;
    if (match.options & kSingleWord)
        if ((start > begin && read_char_before(begin, start).has(kWord)) ||
            (stop < end && read_char(stop, end).has(kWord)))
            return match;
    if (match.options & kStripLeft) {
        start = std::max(start, done);
        for (Char c; start > done && (c = read_char_before(done, start)).kind == Space;)
            start -= c.size;
    }
    if (match.options & kStripRight) {
        stop = std::max(stop, done);
        for (Char c; stop < end && (c = read_char(stop, end)).kind == Space;) stop += c.size;
    }
    return {start, start < stop ? size_t(stop - start) : 0, match.id, match.options};
}

}  // namespace gutenbpe
