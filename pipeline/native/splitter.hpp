// Cuts text at special tokens and then into chunks, and finds where a stream may be cut.
#pragma once

#include "scan.hpp"
#include "specials.hpp"

namespace gutenbpe {

// A custom pattern runs in Python, which hands over the length of each chunk in characters.
using Lengths = std::span<const u32>;

struct Splitter {
    Pattern pattern;  // none for a custom pattern
    size_t longest_chunk;
    Specials specials;

    // Calls on_text(Bytes) and on_special(id), in order.
    void segments(Bytes text, auto&& on_text, auto&& on_special) const {
        const u8* end = text.data() + text.size();
        for (const u8* at = text.data(); at < end;) {
            const auto match = specials.find(at, end);
            if (match.at > at) on_text(Bytes(at, match.at));
            if (match.size) on_special(match.id);
            at = match.at + match.size;
        }
    }

    // Calls on_chunks(Chunks) and on_special(id), in order. Uses up `given`, if it isn't null.
    void split(Bytes text, Lengths* given, auto&& on_chunks, auto&& on_special) const {
        const ScanFunction scan = scan_function(pattern);
        Chunks chunks;
        chunks.readable_end = text.data() + text.size();
        chunks.bounds[0] = 0;
        auto on_text = [&](Bytes segment) {
            const u8* end = segment.data() + segment.size();
            for (chunks.text = segment.data(); chunks.text < end; chunks.text += chunks.bytes()) {
                chunks.count = 0;
                if (given) take_given(chunks, end, *given);
                else scan(chunks, end, longest_chunk);
                on_chunks(chunks);
            }
        };
        segments(text, on_text, on_special);
    }

    // How much of `text` can be split on its own, whatever follows. May be 0.
    size_t settled(Bytes text) const;

  private:
    void take_given(Chunks& out, const u8* end, Lengths& given) const;
    bool special_spans(Bytes text, size_t position) const;
    size_t settled_by_scanning(Bytes text, size_t horizon) const;
};

}  // namespace gutenbpe
