// What the second phase of training needs, for Python: a sample of text, and its chunks as ids.
#include "count/count.hpp"
#include "load/vocabulary.hpp"
#include "python/bind.hpp"
#include "superwords/sample.hpp"

namespace gutenbpe {
namespace {

nb::list take_pieces(Sample& sample, size_t bytes) {
    nb::list pieces;
    for (size_t taken = 0; taken < bytes && sample.bytes();) {
        auto [text, bounds] = sample.take();
        bounds.push_back(text.size());
        for (size_t i = 0; i + 1 < bounds.size(); ++i)
            pieces.append(to_python({text.data() + bounds[i], text.data() + bounds[i + 1]}));
        taken += text.size();
    }
    return pieces;
}

void count_sequences(Counter& counts, const Splitter& splitter, const Pieces& pieces,
                     ArrayIn<u32> encoded, const Vocabulary& vocabulary) {
    const Input input(pieces, std::nullopt);
    const ReleaseGilFor work;
    const TokenTable& tokens = vocabulary.tokens();
    std::span<const u32> ids(encoded.data(), encoded.size());
    Chunks sequences;  // the bytes of each chunk's ids
    sequences.bounds[0] = 0;
    sequences.readable_end = reinterpret_cast<const u8*>(ids.data() + ids.size());
    auto on_chunks = [&](const Chunks& chunks) {
        size_t count = 0;
        for (size_t i = 0; i < chunks.count; ++i) {
            for (size_t bytes = 0; bytes < chunks[i].size(); bytes += tokens[ids[count++]].size())
                if (count == ids.size() || !tokens.has(ids[count]))
                    throw BadInput("the ids are not those of the text");
            sequences.bounds[i + 1] = u32(count * sizeof(u32));
        }
        sequences.text = reinterpret_cast<const u8*>(ids.data());
        sequences.count = chunks.count;
        counts.add(sequences);
        ids = ids.subspan(count);
    };
    for (const Bytes text : input.texts) splitter.split(text, nullptr, on_chunks, [](u32) {});
}

}  // namespace

void bind_superwords(nb::module_& module) {
    nb::class_<Sample>(module, "Sample")
        .def(nb::init<size_t>())
        .def("add",
             [](Sample& self, const Splitter& splitter, const Pieces& pieces) {
                 const Input input(pieces, std::nullopt);
                 const ReleaseGilFor work(input.bytes);
                 for (const Bytes text : input.texts) self.add(splitter, text);
             })
        .def("finish", &Sample::finish)
        .def("take", take_pieces)
        .def_prop_ro("size", &Sample::bytes)
        .def_prop_ro("stream_size", &Sample::bytes_seen);
    module.def("count_sequences", count_sequences);
}

}  // namespace gutenbpe
