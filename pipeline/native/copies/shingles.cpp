#include "copies/shingles.hpp"

#include <algorithm>
#include <cstring>

#include "unicode/unicode.hpp"

namespace gutenbpe {
namespace {

// Sampling
constexpr size_t kSampledLetters = 24;  // of a shingle
constexpr u64 kOneIn = 64;
constexpr u64 kSamplesOfShortText = 6;
constexpr size_t kFewestLetters = 48;  // for a text to have near copies
constexpr size_t kMostBytesPerLetter = 8;

// Comparing
constexpr size_t kComparedLetters = 16;  // of a shingle
// So many letters without a match are text of their own. Editions of a book differ by a footnote
// or a stage direction, but a question and its answer can be all that tells two records apart.
constexpr size_t kNewTextOfBook = 120, kNewText = 40, kFewWords = 24;
constexpr size_t kOrnamentBytes = 100;  // as of a row of asterisks

constexpr auto kAsciiLetter = [] {
    std::array<u8, 128> table{};
    for (u8 byte = '0'; byte <= '9'; ++byte) table[byte] = byte;
    for (u8 byte = 'a'; byte <= 'z'; ++byte) table[byte] = table[byte ^ 0x20] = byte;
    return table;
}();

bool is_space(u8 byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

u64 mix(u64 a, u64 b) {
    const auto product = static_cast<unsigned __int128>(a ^ kMix) * (b ^ kMix2);
    return u64(product) ^ u64(product >> 64);
}

u64 hash_compared(const u8* at) { return mix(load64(at), load64(at + 8)); }
u64 hash_sampled(const u8* at) { return (hash_compared(at) + load64(at + 16)) * kMix; }

// Where each paragraph ends. It takes the blank lines after it, and the first takes those before.
std::vector<size_t> paragraph_ends(Bytes text) {
    std::vector<size_t> ends;
    bool has_text = false, follows_blank = false;
    for (size_t line = 0; line < text.size();) {
        const auto found = std::memchr(&text[line], '\n', text.size() - line);
        const size_t next = found ? static_cast<const u8*>(found) - text.data() + 1 : text.size();
        const bool is_blank = std::all_of(text.begin() + line, text.begin() + next, is_space);
        if (!is_blank && follows_blank && has_text) ends.push_back(line);
        has_text |= !is_blank;
        follows_blank = is_blank;
        line = next;
    }
    ends.push_back(text.size());
    return ends;
}

}  // namespace

void Letters::read(Bytes text) {
    if (text.size() >= kNone) throw std::length_error("a text to compare is under 4 GB");
    if (letters_.size() < text.size()) {
        letters_.resize(text.size());
        places_.resize(text.size());
    }
    u8* const letters = letters_.data();
    u32* const places = places_.data();
    size_t count = 0, at = 0;
    auto take_ascii = [&] {
        const u8 letter = kAsciiLetter[text[at]];
        letters[count] = letter;
        places[count] = at++;
        count += letter != 0;
    };
    while (at < text.size()) {
        if (at + 8 <= text.size() && !(load64(&text[at]) & 0x8080808080808080)) {
            for (int i = 0; i < 8; ++i) take_ascii();
        } else if (text[at] < 0x80) {
            take_ascii();
        } else {
            const Char c = read_char(&text[at], text.data() + text.size());
            if (c.kind == Letter || c.kind == Number) {
                if (c.code >= 0x3000) {
                    letters[count] = c.code >> 7 | 0x80;
                    places[count++] = at;
                }
                // The Indic scripts are laid out alike, so each block of 128 is turned differently.
                letters[count] = (c.code + 37 * (c.code >> 7)) | 0x80;
                places[count++] = at;
            }
            at += std::max(c.size, 1u);  // a stretch of a text may start or end inside a character
        }
    }
    size_ = count;
}

size_t Letters::before(size_t place) const {
    return std::lower_bound(places_.begin(), places_.begin() + size_, place) - places_.begin();
}

size_t sketch(Bytes text, u64 base, Letters& letters, std::vector<Shingle>& samples) {
    letters.read(text);
    if (letters.size() < kFewestLetters) return letters.size();
    const size_t shingles = letters.size() - kSampledLetters + 1;
    const u64 limit = std::max(~u64{0} / kOneIn, ~u64{0} / shingles * kSamplesOfShortText);
    std::array<u64, 16> recent{};  // or a text that repeats itself could be sampled at every letter
    const u8* const first = letters.at(0);
    for (size_t start = 0; start < shingles; ++start) {
        const u64 hash = hash_sampled(first + start);
        if (hash < limit && std::exchange(recent[hash >> 32 & 15], hash) != hash) [[unlikely]]
            samples.push_back({hash, base + letters.place(start)});
    }
    size_t start = 0;
    for (const size_t place : paragraph_ends(text)) {
        const size_t end = letters.before(place);
        if (end - start >= kFewestLetters)
            samples.push_back({hash_sampled(first + start), base + letters.place(start)});
        start = end;
    }
    return letters.size();
}

std::vector<Copy> Comparer::copies(Bytes text, Edges edges, Bytes source, size_t least) {
    text_.read(text);
    source_.read(source);
    new_text_ = least ? kNewTextOfBook : kNewText;
    find_matches();
    const Span all{0, text_.size()};
    if (edges.has_start && edges.has_end && all.size() >= kFewestLetters &&
        is_copied(all, text.size()))
        return {{{0, text.size()}, twin_of(all, source)}};
    if (!least) return {};

    std::vector<Span> runs;
    size_t start = 0;
    for (const size_t end : paragraph_ends(text)) {
        const bool is_whole = (start || edges.has_start) && (end < text.size() || edges.has_end);
        if (is_whole && is_copied({text_.before(start), text_.before(end)}, end - start)) {
            if (runs.empty() || runs.back().end != start) runs.push_back({start, start});
            runs.back().end = end;
        }
        start = end;
    }
    std::vector<Copy> found;
    size_t total = 0;
    for (const Span run : runs) {
        const Span letters{text_.before(run.start), text_.before(run.end)};
        if (letters.size() < kFewestLetters) continue;
        found.push_back({run, twin_of(letters, source)});
        total += letters.size();
    }
    return total >= least ? found : std::vector<Copy>{};
}

// The slot that holds this shingle, or the empty one that would.
size_t Comparer::slot_of(const u8* shingle) const {
    const size_t mask = table_.size() - 1;
    size_t slot = hash_compared(shingle) & mask;
    while (table_[slot] && std::memcmp(source_.at(table_[slot] - 1), shingle, kComparedLetters))
        slot = (slot + 1) & mask;
    return slot;
}

// Each match starts with a shingle that the source has, and goes on while the letters agree.
void Comparer::find_matches() {
    table_.assign(std::bit_ceil(4 * source_.size() + 1), 0);
    for (size_t start = 0; start + kComparedLetters <= source_.size(); ++start)
        if (u32& held = table_[slot_of(source_.at(start))]; !held) held = start + 1;

    matches_.clear();
    size_t done = 0;
    for (size_t start = 0; start + kComparedLetters <= text_.size(); ++start) {
        const size_t held = table_[slot_of(text_.at(start))];
        if (!held) continue;
        const auto [ours, theirs] = std::mismatch(text_.at(start), text_.at(text_.size()),
                                                  source_.at(held - 1), source_.at(source_.size()));
        const size_t end = ours - text_.at(0), twin_end = theirs - source_.at(0);
        const Span fresh{std::max(start, done), end};
        matches_.push_back({fresh, {twin_end - fresh.size(), twin_end}});
        done = end;
        start = end - kComparedLetters;  // the next shingle is the first to reach past it
    }
}

std::span<const Copy> Comparer::matches_in(Span letters) const {
    const auto first = std::partition_point(matches_.begin(), matches_.end(), [&](Copy match) {
        return match.text.end <= letters.start;
    });
    return {first, std::partition_point(first, matches_.end(), [&](Copy match) {
                return match.text.start < letters.end;
            })};
}

// Four fifths of it match, and the rest is scattered, as the differences between editions are.
// A text that is mostly symbols is not told from others by its letters.
bool Comparer::is_copied(Span letters, size_t bytes) const {
    size_t missed = 0, widest_gap = 0, end = letters.start;
    auto pass = [&](size_t next) {
        const size_t gap = std::max(next, end) - end;
        missed += gap;
        widest_gap = std::max(widest_gap, gap);
    };
    for (const Copy match : matches_in(letters)) {
        pass(match.text.start);
        end = match.text.end;
    }
    pass(letters.end);
    return 5 * missed <= letters.size() &&
           widest_gap < std::clamp(letters.size() / 10, kFewWords, new_text_) &&
           bytes <= letters.size() * kMostBytesPerLetter + kOrnamentBytes;
}

// The bytes of the source from the first to the last letter that these letters match.
Span Comparer::twin_of(Span letters, Bytes source) const {
    size_t first = source_.size(), last = 0;
    for (const auto [ours, theirs] : matches_in(letters)) {
        first = std::min(first, theirs.start + (std::max(letters.start, ours.start) - ours.start));
        last = std::max(last, theirs.end - 1 - (ours.end - std::min(letters.end, ours.end)));
    }
    size_t end = source_.place(last) + 1;
    while (end < source.size() && is_continuation(source[end])) ++end;
    return {source_.place(first), end};
}

}  // namespace gutenbpe
