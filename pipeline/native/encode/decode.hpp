// Ids to bytes.
#pragma once

#include <string>
#include <vector>

#include "common/base.hpp"

namespace gutenbpe {

class Decoder {
  public:
    // An empty token is known, and decodes to nothing. A second token for an id replaces the first.
    void add(u32 id, Bytes token) {
        if (id >= entries_.size()) entries_.resize(size_t{id} + 1);
        if (bytes_.size() + token.size() >= kNone)
            throw BadInput("the tokens take more than 4 GiB");
        known_ += entries_[id].offset == kNone;
        entries_[id] = {u32(bytes_.size() - kStride), u32(token.size())};
        bytes_.insert(bytes_.end() - kStride, token.begin(), token.end());
    }

    [[noreturn]] void refuse(const std::string& id) const {
        throw BadInput("unknown token id " + id + "; this tokenizer has ids from 0 to " +
                       std::to_string(entries_.size() - 1) +
                       (known_ < entries_.size() ? ", with gaps" : "") +
                       ". Were the ids made by another one?");
    }

    // The size of the text. Refuses unknown ids.
    template <class Id>
    size_t measure(std::span<const Id> ids) const {
        size_t size = 0;
        for (const Id id : ids) size += entry(id).size;
        return size;
    }

    // Writes the size of each id's token.
    template <class Id>
    void measure_each(std::span<const Id> ids, std::int64_t* sizes) const {
        for (const Id id : ids) *sizes++ = entry(id).size;
    }

    // Fills `text`, which has the measured size.
    template <class Id>
    void decode(std::span<const Id> ids, std::span<u8> text) const {
        u8 *out = text.data(), *const end = out + text.size();
        const u8* const bytes = bytes_.data();
        for (const Id id : ids) {
            const auto [offset, size] = entry(id);
            const size_t room = end - out;
            if (size <= kStride && room >= kStride) [[likely]]
                std::memcpy(out, bytes + offset, kStride);
            else if (size <= room) std::memcpy(out, bytes + offset, size);
            else throw BadInput("the ids changed while they were being decoded");
            out += size;
        }
    }

  private:
    static constexpr size_t kStride = 16;  // a copy of fixed size is one instruction
    struct Entry {
        u32 offset = kNone, size = 0;
    };

    template <class Id>
    Entry entry(Id id) const {
        if (u64(id) >= entries_.size() || entries_[id].offset == kNone) [[unlikely]]
            refuse(std::to_string(id));
        return entries_[id];
    }

    std::vector<Entry> entries_;
    size_t known_ = 0;
    std::vector<u8> bytes_ = std::vector<u8>(kStride);
};

}  // namespace gutenbpe
