// A chunk as a hash key. Nearly all fit in the key itself, so comparing two is comparing two words.
#pragma once

#include "scan.hpp"

namespace gutenbpe {

struct Key {
    static constexpr size_t kInline = 15;
    static constexpr u64 kLong = u64{0xFF} << 56;

    // Up to 15 bytes, zeros, and the size in the last byte. A longer chunk has its hash and size
    // in `low`, and kLong in `high`. `high` is never 0, so no chunk has the zero key.
    u64 low, high;

    bool is_long() const { return high >= kLong; }
    size_t size() const { return is_long() ? u32(low) : high >> 56; }
    u64 hash() const { return low * kMix + high * kMix2; }  // use the top bits
    bool operator==(const Key& other) const { return !((low ^ other.low) | (high ^ other.high)); }

    __attribute__((noinline)) static Key of(Bytes chunk) {
        if (chunk.size() > kInline) return of_long(chunk);
        u8 padded[16] = {};
        std::memcpy(padded, chunk.data(), chunk.size());
        return of_padded(padded, chunk.size());
    }

    // Calls visit(i, key) for each chunk.
    static void for_each(const Chunks& chunks, auto&& visit) {
        const u8* const text = chunks.text;
        const size_t count = chunks.count;
        // At the very end of the text, loading 16 bytes would read past it.
        const size_t loadable =
            size_t(chunks.readable_end - text) >= chunks.bytes() + 16 ? kInline : 0;
        for (size_t i = 0, start = 0; i < count; ++i) {
            const size_t end = chunks.bounds[i + 1], size = end - start;
            if (size <= loadable) [[likely]]
                visit(i, of_padded(text + start, size));
            else visit(i, of({text + start, size}));
            start = end;
        }
    }

  private:
    static Key of_padded(const u8* at, size_t size) {
        static constexpr auto keep = [] {
            std::array<u8, 32> bytes{};
            std::fill_n(bytes.begin(), 16, 0xFF);
            return bytes;
        }();
        const u8* mask = keep.data() + 16 - size;
        return {load64(at) & load64(mask), (load64(at + 8) & load64(mask + 8)) | u64{size} << 56};
    }

    static Key of_long(Bytes chunk) {
        u64 hash = load64(&chunk[chunk.size() - 8]) * kMix2;
        for (size_t at = 0; at + 8 < chunk.size(); at += 8)
            hash = (std::rotl(hash, 29) ^ load64(&chunk[at])) * kMix;
        return {hash >> 32 << 32 | chunk.size(), kLong};
    }
};

}  // namespace gutenbpe
