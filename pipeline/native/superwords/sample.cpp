#include "superwords/sample.hpp"

namespace gutenbpe {

void Sample::add(const Splitter& splitter, Bytes piece) {
    starts_stretch_ = true;
    splitter.split(
        piece, nullptr, [&](const Chunks& chunks) { add(chunks); },
        [&](u32) { starts_stretch_ = true; });
}

void Sample::add(const Chunks& chunks) {
    size_t done = 0;
    for (size_t i = 0; i < chunks.count; ++i) {
        const size_t end = chunks.bounds[i + 1];
        // Whitespace splits differently at the end of a text.
        if (open_bytes_ + end - done < kPassageBytes || is_all_space(chunks[i])) continue;
        extend_passage({chunks.text + done, end - done});
        close_passage();
        done = end;
    }
    if (done < chunks.bytes()) extend_passage({chunks.text + done, chunks.bytes() - done});
}

void Sample::extend_passage(Bytes text) {
    open_bytes_ += text.size();
    bytes_seen_ += text.size();
    if (turn() >= first_refused_) return;
    if (std::exchange(starts_stretch_, false) || open_.text.empty())
        open_.starts.push_back(open_.text.size());
    open_.text.insert(open_.text.end(), text.begin(), text.end());
}

void Sample::close_passage() {
    if (!open_.text.empty()) {
        bytes_ += open_.text.size();
        kept_[turn()] = open_;  // a copy takes no spare room
    }
    while (bytes_ > most_bytes_ && kept_.size() > 1) {
        first_refused_ = kept_.rbegin()->first;
        take();
    }
    open_.text.clear();
    open_.starts.clear();
    open_bytes_ = 0;
    ++number_;
}

Sample::Passage Sample::take() {
    Passage last = std::move(kept_.extract(std::prev(kept_.end())).mapped());
    bytes_ -= last.text.size();
    return last;
}

}  // namespace gutenbpe
