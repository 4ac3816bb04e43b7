// For ThreadSanitizer: threads that encode through one cache must get the ids that one thread gets.
#include <cstdio>
#include <latch>
#include <random>
#include <string>
#include <thread>

#include "encode/encode.hpp"

using namespace gutenbpe;

namespace {

constexpr int kThreads = 4, kTexts = 60, kWordsPerText = 1000;

// Words that recur and words that don't, some short enough for an entry and some that spill.
std::vector<std::string> make_texts() {
    std::mt19937 random(0);
    std::vector<std::string> texts(kTexts);
    for (std::string& text : texts)
        for (int word = 0; word < kWordsPerText; ++word) {
            text += ' ';
            for (size_t left = 1 + random() % 24; left; --left) text += char('a' + random() % 4);
        }
    return texts;
}

// Merges every pair of the texts' letters.
Vocabulary make_vocabulary() {
    MergeList merges;
    for (u32 byte = 0; byte < 256; ++byte) merges.byte_ids.push_back(byte);
    for (u32 i = 0; i < 16; ++i) merges.add('a' + i / 4, 'a' + i % 4, 256 + i);
    return Vocabulary(merges, Parts::earlier, 1 << 20);
}

template <class Id>
std::vector<Id> encode_all(Encoder<Id>& encoder, const std::vector<std::string>& texts) {
    const Splitter splitter{Pattern::gpt2, 1 << 20, {}};
    std::vector<Id> all;
    for (const std::string& text : texts) {
        const Bytes bytes(reinterpret_cast<const u8*>(text.data()), text.size());
        std::vector<Id> ids(encoder.room_for(bytes.size()));
        const auto cache = encoder.cache_for(bytes.size());
        all.insert(all.end(), ids.data(),
                   encoder.encode(splitter, bytes, nullptr, *cache, ids.data()));
    }
    return all;
}

template <class Id>
bool threads_agree(const std::vector<std::string>& texts) {
    const Vocabulary vocabulary = make_vocabulary();
    Encoder<Id> alone(vocabulary, std::nullopt, [] {}), shared(vocabulary, std::nullopt, [] {});
    const std::vector<Id> expected = encode_all(alone, texts);
    const int first_bits = shared.cache_for(0)->bits();
    std::atomic<int> agreeing = 0;
    std::latch start(kThreads);
    std::vector<std::thread> threads;
    for (int i = 0; i < kThreads; ++i)
        threads.emplace_back([&] {
            start.arrive_and_wait();
            agreeing += encode_all(shared, texts) == expected;
        });
    for (std::thread& thread : threads) thread.join();
    const bool replaced = shared.cache_for(0)->bits() > first_bits;
    std::printf("%zu-bit ids: %d of %d threads agree, and the cache was %s\n", 8 * sizeof(Id),
                agreeing.load(), kThreads, replaced ? "replaced in use" : "never filled");
    return agreeing == kThreads && replaced;
}

}  // namespace

int main() {
    const auto texts = make_texts();
    return threads_agree<u16>(texts) && threads_agree<u32>(texts) ? 0 : 1;
}
