// An even sample of a stream of text, of bounded size, taken in one pass.
//
// The stream's chunks are grouped into passages, which are numbered from 0. The sample is as many
// passages as fit, but at least one, in order of their number times the golden ratio, modulo 1. So
// it depends on the chunks alone, and not on the pieces in which they arrive.
#pragma once

#include <map>

#include "prepare/splitter.hpp"

namespace gutenbpe {

class Sample {
  public:
    // A passage ends with the first chunk that takes it to this size, and is not whitespace.
    static constexpr size_t kPassageBytes = 4096;

    // Normalised text without special tokens. Each stretch alone splits as it did in the stream.
    struct Passage {
        std::vector<u8> text;
        std::vector<size_t> starts;  // of the stretches
    };

    explicit Sample(size_t most_bytes) : most_bytes_(most_bytes) {}

    void add(const Splitter& splitter, Bytes piece);
    // Keeps the last passage too. Call it before `take`.
    void finish() { close_passage(); }
    // Removes a passage, of which there must be one.
    Passage take();

    size_t bytes() const { return bytes_; }
    u64 bytes_seen() const { return bytes_seen_; }

  private:
    void add(const Chunks& chunks);
    void extend_passage(Bytes text);
    void close_passage();
    u64 turn() const { return number_ * kMix; }

    size_t most_bytes_, bytes_ = 0;
    u64 bytes_seen_ = 0;
    std::map<u64, Passage> kept_;  // by turn
    u64 first_refused_ = ~u64{0};

    Passage open_;  // stays empty if its turn comes too late
    u64 number_ = 0;
    size_t open_bytes_ = 0;
    bool starts_stretch_ = true;
};

}  // namespace gutenbpe
