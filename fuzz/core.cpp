// libFuzzer target: any bytes through the scanners, the stream cutter, the trainer and the encoder.
#include <cstdlib>
#include <optional>

#include "encode/decode.hpp"
#include "encode/encode.hpp"
#include "train/train.hpp"

using namespace gutenbpe;

namespace {

using Pieces = std::vector<std::string>;

void require(bool holds) {
    if (!holds) std::abort();
}

// The chunks and special tokens, or nothing for invalid UTF-8.
std::optional<Pieces> parts_of(const Splitter& splitter, Bytes text) {
    Pieces parts;
    auto on_chunks = [&](const Chunks& chunks) {
        for (size_t i = 0; i < chunks.count; ++i)
            parts.emplace_back(chunks[i].begin(), chunks[i].end());
    };
    try {
        splitter.split(text, nullptr, on_chunks,
                       [&](u32 id) { parts.push_back("\xFF" + std::to_string(id)); });
    } catch (const InvalidUtf8&) {
        return std::nullopt;
    }
    return parts;
}

void check_cut(const Splitter& splitter, Bytes text, size_t arrived, const Pieces& whole) {
    const std::vector<u8> prefix(text.begin(), text.begin() + arrived);
    const size_t cut = splitter.settled(prefix);
    Pieces joined = parts_of(splitter, text.first(cut)).value();
    const Pieces rest = parts_of(splitter, text.subspan(cut)).value();
    joined.insert(joined.end(), rest.begin(), rest.end());
    require(joined == whole);
}

void check_round_trip(const Splitter& splitter, Bytes text, bool greatest_bytes) {
    Counter counts;
    splitter.split(text, nullptr, [&](const Chunks& chunks) { counts.add(chunks); }, [](u32) {});
    Trainer trainer(counts, {40, 1, greatest_bytes, 1 << 20}, [] {});
    while (trainer.advance()) {
    }
    MergeList merges;
    for (u32 byte = 0; byte < 256; ++byte) merges.byte_ids.push_back(byte);
    for (const auto& merge : trainer.merges())
        merges.add(merge.a, merge.b, u32(256 + merges.merge_ids.size()));
    const Vocabulary vocabulary(merges, Parts::earlier, 1 << 20);
    const TokenTable& tokens = vocabulary.tokens();
    Encoder<u16> encoder(vocabulary, std::nullopt, [] {}, splitter.is_wide);
    std::vector<u16> ids(encoder.room_for(text.size()));
    ids.resize(encoder.encode(splitter, text, nullptr, *encoder.cache_for(0), ids.data()) -
               ids.data());
    Decoder decoder;
    for (u32 id = 0; id < tokens.size(); ++id) decoder.add(id, tokens[id]);
    std::vector<u8> decoded(decoder.measure<u16>(ids));
    decoder.decode<u16>(ids, decoded);
    require(std::ranges::equal(decoded, text));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    if (size < 3) return 0;
    const Bytes text(data + 2, size - 2);
    Splitter plain{Pattern(data[0] % (int(Pattern::none) + 1)), 1 << 20, {}};
    plain.is_wide = data[1] & 64 && plain.pattern != Pattern::none;
    Splitter splitter = plain;
    splitter.nfc = data[0] & 64;
    splitter.adds_spaces = data[0] & 32;
    if (data[0] & 16) {
        const u8 late[] = {'a', ' ', 'b'};
        splitter.normalized_specials.add(late, 9, data[1] % 8);
    }
    u32 id = 0;
    for (const std::string_view special : {"<|end|>", "<|end|><|end|>", "> <", "\t\t"})
        splitter.specials.add({reinterpret_cast<const u8*>(special.data()), special.size()}, id++);

    use_path("portable");
    const auto whole = parts_of(splitter, text);
    for (const std::string& path : available_paths()) {
        use_path(path);
        require(parts_of(splitter, text) == whole);
    }
    if (!whole) return 0;
    check_cut(splitter, text, text.size() * data[1] / 255, *whole);
    if (data[1] % 32 == 0) check_round_trip(plain, text, data[0] & 128);
    return 0;
}
