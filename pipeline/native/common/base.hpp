// Types, errors and memory that the whole core shares.
#pragma once

#include <sys/mman.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <stdexcept>
#include <utility>

namespace gutenbpe {

static_assert(std::endian::native == std::endian::little, "keys and masks assume little-endian");

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using std::size_t;
using Bytes = std::span<const u8>;

// Reaches Python as GutenbpeError.
struct BadInput : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Long loops call this now and then. It throws if the work should stop.
using Poll = void (*)();

inline constexpr u32 kNone = ~u32{0};
inline constexpr u64 kMix = 0x9E3779B97F4A7C15, kMix2 = 0xD6E8FEB86659FD93;

inline u64 load64(const u8* at) {
    u64 word;
    std::memcpy(&word, at, sizeof word);
    return word;
}

// A zeroed array whose pages cost nothing until they are touched, and go back to the system when
// it dies. Large ones ask for huge pages, because tables read at random otherwise miss the TLB.
template <class T>
class Pages {
  public:
    Pages() = default;
    explicit Pages(size_t size) : size_(size), bytes_(size * sizeof(T) + 1) {
#ifdef __SANITIZE_ADDRESS__  // AddressSanitizer guards the heap, not mappings
        data_ = new T[size]();
#else
        if (bytes_ > kHugePage) bytes_ += kHugePage;
        mapping_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (mapping_ == MAP_FAILED) throw std::bad_alloc();
        auto address = reinterpret_cast<std::uintptr_t>(mapping_);
        if (bytes_ > kHugePage) {
            address = (address + kHugePage - 1) & ~(kHugePage - 1);
#ifdef MADV_HUGEPAGE
            madvise(mapping_, bytes_, MADV_HUGEPAGE);
#endif
        }
        data_ = reinterpret_cast<T*>(address);
#endif
    }
    Pages(Pages&& other) noexcept { *this = std::move(other); }
    Pages& operator=(Pages&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(bytes_, other.bytes_);
        std::swap(mapping_, other.mapping_);
        return *this;
    }
    ~Pages() {
        if (mapping_) munmap(mapping_, bytes_);
        else delete[] data_;
    }

    T& operator[](size_t index) const { return data_[index]; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    size_t size() const { return size_; }

  private:
    static constexpr size_t kHugePage = 2 << 20;
    T* data_ = nullptr;
    size_t size_ = 0, bytes_ = 0;
    void* mapping_ = nullptr;
};

}  // namespace gutenbpe
