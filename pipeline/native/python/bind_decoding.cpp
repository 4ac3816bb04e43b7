// What reads ids, for Python: the decoder, and the count of each id.
#include "encode/decode.hpp"
#include "load/vocabulary.hpp"
#include "python/bind.hpp"

namespace gutenbpe {
namespace {

template <class Id>
nb::object decode(const Decoder& decoder, std::span<const Id> ids) {
    const size_t size = (ReleaseGilFor(ids.size()), decoder.measure(ids));
    nb::object text = nb::steal(PyBytes_FromStringAndSize(nullptr, Py_ssize_t(size)));
    if (!text.is_valid()) throw nb::python_error();
    const std::span out(reinterpret_cast<u8*>(PyBytes_AS_STRING(text.ptr())), size);
    {
        const ReleaseGilFor work(ids.size());
        decoder.decode(ids, out);
    }
    return text;
}

nb::object decode_list(const Decoder& decoder, nb::list numbers) {
    std::vector<u32> ids;
    ids.reserve(numbers.size());
    for (size_t i = 0; i < numbers.size(); ++i) {  // an __index__ method may resize the list
        const nb::object number = nb::borrow(PyList_GET_ITEM(numbers.ptr(), i));
        int overflow;
        const long long id = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
        if (id < 0 || id >= kNone) [[unlikely]] {
            if (PyErr_Occurred()) throw nb::python_error();
            decoder.refuse(nb::str(number).c_str());
        }
        ids.push_back(u32(id));
    }
    return decode<u32>(decoder, ids);
}

template <class Id>
nb::object decode_array(const Decoder& decoder, ArrayIn<Id> ids) {
    return decode<Id>(decoder, {ids.data(), ids.size()});
}

using Counts = nb::ndarray<std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class Id>
void count_ids(ArrayIn<Id> ids, Counts counts) {
    const std::span slots(counts.data(), counts.size());
    const ReleaseGilFor work(ids.size());
    for (const Id id : std::span(ids.data(), ids.size())) {
        if (u64(id) >= slots.size()) [[unlikely]]
            throw std::out_of_range(std::to_string(id));
        ++slots[id];
    }
}

}  // namespace

void bind_decoding(nb::module_& module) {
    nb::class_<Decoder>(module, "Decoder")
        .def("__init__",
             [](Decoder* self, const Vocabulary& vocabulary, nb::dict tokens) {
                 Decoder decoder;
                 const TokenTable& made = vocabulary.tokens();
                 for (u32 id = 0; id < made.end_id(); ++id)
                     if (made.has(id)) decoder.add(id, made[id]);
                 for (const auto [id, token] : tokens)
                     decoder.add(nb::cast<u32>(id), view(nb::cast<nb::bytes>(token)));
                 new (self) Decoder(std::move(decoder));
             })
        .def(
            "measure",
            [](const Decoder& self, ArrayIn<u32> ids, Counts sizes) {
                if (sizes.size() != ids.size()) throw nb::value_error("each id needs one size");
                self.measure_each<u32>({ids.data(), ids.size()}, sizes.data());
            },
            "ids"_a, "sizes"_a.noconvert())
        .def("decode_list", decode_list)
        .def("decode_array", decode_array<u16>, "ids"_a.noconvert())
        .def("decode_array", decode_array<u32>, "ids"_a.noconvert())
        .def("decode_array", decode_array<std::int64_t>, "ids"_a.noconvert());
    module.def("count_ids", count_ids<u16>, "ids"_a.noconvert(), "counts"_a.noconvert());
    module.def("count_ids", count_ids<u32>, "ids"_a.noconvert(), "counts"_a.noconvert());
    module.def("count_ids", count_ids<std::int64_t>, "ids"_a, "counts"_a.noconvert());
}

}  // namespace gutenbpe
