// The encoder, for Python.
#include "encode/encode.hpp"
#include "python/bind.hpp"

namespace gutenbpe {
namespace {

// The vocabulary's tokens and the extra ones, but for any that repeats the bytes of another.
TokenIndex index_with(const Vocabulary& vocabulary, nb::dict extra_tokens) {
    TokenIndex made(vocabulary.tokens());
    if (!extra_tokens.size()) return made;
    TokenTable all = vocabulary.tokens();
    for (const auto [number, bytes] : extra_tokens) {
        const u32 id = nb::cast<u32>(number);
        const Bytes token = view(nb::cast<nb::bytes>(bytes));
        if (id < kMostIds && !all.has(id) && made.find(token) == kNone) all.add(id, token);
    }
    return TokenIndex(std::move(all));
}

// An encoder with one int object for each id that it has returned, which makes lists cheap.
template <class Id>
struct PythonEncoder : Encoder<Id> {
    using Encoder<Id>::Encoder;
    std::vector<nb::object> numbers;

    // The ids of all the pieces, and where each piece's end.
    std::pair<std::unique_ptr<Id[]>, std::vector<size_t>> run(const Splitter& splitter,
                                                              Input input) {
        const ReleaseGilFor work(input.bytes);
        std::unique_ptr<Id[]> ids(new Id[this->room_for(splitter.most_bytes(input.bytes))]);
        std::vector<size_t> ends;
        const auto cache = this->cache_for(input.bytes);
        Id* out = ids.get();
        for (const Bytes text : input.texts) {
            out = this->encode(splitter, text, input.given(), *cache, out);
            ends.push_back(out - ids.get());
        }
        return {std::move(ids), std::move(ends)};
    }

    nb::object to_list(std::span<const Id> ids) {
        nb::object list = nb::steal(PyList_New(Py_ssize_t(ids.size())));
        if (!list.is_valid()) throw nb::python_error();
        for (size_t i = 0; i < ids.size(); ++i) {
            if (ids[i] >= numbers.size()) numbers.resize(size_t{ids[i]} + 1);
            nb::object& number = numbers[ids[i]];
            if (!number.is_valid()) number = nb::int_(ids[i]);
            PyList_SET_ITEM(list.ptr(), i, number.inc_ref().ptr());
        }
        return list;
    }
};

template <class Id>
void bind_encoder(nb::module_& module, const char* name) {
    using Self = PythonEncoder<Id>;
    nb::class_<Self>(module, name)
        .def(
            "__init__",
            [](Self* self, const Vocabulary& vocabulary, bool whole_chunks, nb::dict extra_tokens,
               bool is_wide) {
                std::optional<TokenIndex> index;
                if (whole_chunks) index = index_with(vocabulary, extra_tokens);
                new (self) Self(vocabulary, std::move(index), answer_signals, is_wide);
            },
            "vocabulary"_a, "whole_chunks"_a, "extra_tokens"_a, "is_wide"_a = false,
            nb::keep_alive<1, 2>())
        .def(
            "encode",
            [](Self& self, const Splitter& splitter, const Pieces& pieces,
               const GivenLengths& lengths) {
                auto [ids, ends] = self.run(splitter, Input(pieces, lengths));
                const nb::capsule owner(
                    ids.get(), [](void* data) noexcept { delete[] static_cast<Id*>(data); });
                const size_t count = ends.empty() ? 0 : ends.back();
                return std::pair(
                    nb::ndarray<nb::numpy, Id, nb::ndim<1>>(ids.release(), {count}, owner), ends);
            },
            "splitter"_a, "pieces"_a, "lengths"_a.none())
        .def(
            "encode_to_list",
            [](Self& self, const Splitter& splitter, nb::bytes text, const GivenLengths& lengths) {
                const auto [ids, ends] = self.run(splitter, Input({text}, lengths));
                return self.to_list({ids.get(), ends[0]});
            },
            "splitter"_a, "text"_a, "lengths"_a.none())
        .def("to_list",
             [](Self& self, ArrayIn<Id> ids) { return self.to_list({ids.data(), ids.size()}); });
}

}  // namespace

void bind_encoding(nb::module_& module) {
    bind_encoder<u16>(module, "Encoder16");
    bind_encoder<u32>(module, "Encoder32");
}

}  // namespace gutenbpe
