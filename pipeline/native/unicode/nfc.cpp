#include "unicode/nfc.hpp"

#include <unordered_map>

namespace gutenbpe {
namespace {

constexpr u32 kMayChange = 256;  // in a character's facts, above its combining class

// Hangul syllables are computed from a lead, a vowel and an optional tail.
constexpr u32 kSyllable = 0xAC00, kLead = 0x1100, kVowel = 0x1161, kTail = 0x11A7;
constexpr u32 kLeads = 19, kVowels = 21, kTails = 28, kSyllables = kLeads * kVowels * kTails;

constexpr u32 kFactRanges[][3] = {
#include "unicode/nfc_facts.inc"
};
constexpr u32 kParts[][3] = {
#include "unicode/nfc_parts.inc"
};

struct Tables {
    std::vector<u16> facts = std::vector<u16>(std::end(kFactRanges)[-1][1] + 1);
    std::unordered_map<u32, std::pair<u32, u32>> parts;
    std::unordered_map<u64, u32> composed;

    Tables() {
        for (const auto& [first, last, value] : kFactRanges)
            std::fill_n(&facts[first], last - first + 1, u16(value));
        for (const auto& [code, first, second] : kParts) {
            parts[code] = {first, second};
            if (!(facts_of(code) & kMayChange)) composed[u64{first} << 32 | second] = code;
        }
    }
    u32 facts_of(u32 code) const { return code < facts.size() ? facts[code] : 0; }

    // The character that the two make, or 0.
    u32 compose(u32 first, u32 second) const {
        if (first - kLead < kLeads && second - kVowel < kVowels)
            return kSyllable + ((first - kLead) * kVowels + second - kVowel) * kTails;
        if (first - kSyllable < kSyllables && (first - kSyllable) % kTails == 0 &&
            second - (kTail + 1) < kTails - 1)
            return first + second - kTail;
        const auto found = composed.find(u64{first} << 32 | second);
        return found == composed.end() ? 0 : found->second;
    }
};

const Tables& tables() {
    static const Tables made;
    return made;
}

struct Unit {
    u32 code;
    u8 order;     // the combining class
    u32 sources;  // how many characters of the text it stands for
};

void decompose(u32 code, u32 sources, std::vector<Unit>& units) {
    const auto found = tables().parts.find(code);
    if (found == tables().parts.end())
        return units.push_back({code, u8(tables().facts_of(code)), sources});
    decompose(found->second.first, sources, units);
    if (found->second.second) decompose(found->second.second, 0, units);
}

void reorder_and_compose(std::vector<Unit>& units) {
    for (auto run = units.begin(); run != units.end();) {
        const auto stop = std::find_if(run, units.end(), [](Unit unit) { return !unit.order; });
        if (stop - run > 1)
            std::stable_sort(run, stop, [](Unit a, Unit b) { return a.order < b.order; });
        run = stop + (stop != units.end());
    }
    size_t kept = 0;
    Unit* starter = nullptr;
    for (const Unit unit : units) {
        const bool reaches =
            starter && (starter == &units[kept - 1] || units[kept - 1].order < unit.order);
        if (const u32 both = reaches ? tables().compose(starter->code, unit.code) : 0) {
            starter->code = both;
            starter->sources += unit.sources;
        } else {
            units[kept++] = unit;
            if (!unit.order) starter = &units[kept - 1];
        }
    }
    units.resize(kept);
}

void append_utf8(u32 code, std::vector<u8>& out) {
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out.push_back(u8((more ? 0xFF80 >> more : 0) | code >> 6 * more));
    for (int i = more; i-- > 0;) out.push_back(u8(0x80 | (code >> 6 * i & 63)));
}

// The quick check: finds the next character that NFC might touch.
const u8* next_unstable(const u8* at, const u8* end) {
    while (at < end) {
        if (end - at >= 16) {
            // None is below U+0300, in basic Cyrillic or among the common Chinese characters.
            const Lanes bytes = load_lanes(at);
            const int lane = first_lane(
                Lanes((bytes >= 0xCC) & ((bytes & 0xFE) != 0xD0) & (Lanes(bytes - 0xE4) > 5)));
            at += lane;
            if (lane == 16) continue;
        }
        do {
            const Char c = read_char(at, end);
            if (c.has(kUnstable)) return at;
            at += std::max(c.size, 1u);
        } while (at < end && *at >= 0xD2);
    }
    return end;
}

}  // namespace

Bytes to_nfc(Bytes text, std::vector<u8>& scratch, std::vector<size_t>* origins) {
    const u8 *begin = text.data(), *end = begin + text.size(), *copied = begin;
    auto copy_until = [&](const u8* stop) {
        scratch.insert(scratch.end(), copied, stop);
        if (origins)
            for (; copied < stop; ++copied) origins->push_back(copied - begin);
        copied = stop;
    };
    scratch.clear();
    std::vector<Unit> units;
    for (const u8* at = begin; (at = next_unstable(at, end)) < end;) {
        // A stable character and the unstable ones after it are normalised on their own.
        const u8* start = at > begin ? at - read_char_before(begin, at).size : at;
        bool may_change = false;
        u32 last_order = 0;
        for (Char c; at < end && (c = read_char(at, end)).has(kUnstable); at += c.size) {
            const u32 facts = tables().facts_of(c.code);
            may_change |= facts >= kMayChange || facts < last_order;
            last_order = facts;
        }
        if (!may_change) continue;
        units.clear();
        for (const u8* next = start; next < at;) {
            const Char c = read_char(next, at);
            decompose(c.code, 1, units);
            next += c.size;
        }
        reorder_and_compose(units);
        copy_until(start);
        // As in tokenizers, a character comes from the first of its sources, and one that has
        // none shares the source before it.
        const u8* last = start;
        for (const Unit& unit : units) {
            append_utf8(unit.code, scratch);
            if (!origins) continue;
            origins->resize(scratch.size(), (unit.sources ? start : last) - begin);
            for (u32 i = 0; i < unit.sources; ++i) last = start, start += read_char(start, at).size;
        }
        copied = at;
    }
    if (copied == begin && !origins) return text;
    copy_until(end);
    return std::ranges::equal(scratch, text) ? text : Bytes(scratch);
}

}  // namespace gutenbpe
