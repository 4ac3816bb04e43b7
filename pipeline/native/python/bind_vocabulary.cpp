// The vocabulary and the readers that fill it, for Python.
#include "load/read.hpp"
#include "python/bind.hpp"

namespace gutenbpe {
namespace {

// The ids of each merge in turn.
std::vector<u32> flat_pairs(nb::iterable merges) {
    std::vector<u32> pairs;
    for (const nb::handle merge : merges) {
        const bool is_pair = PyTuple_Check(merge.ptr()) && PyTuple_GET_SIZE(merge.ptr()) == 2;
        for (int side : {0, 1}) {
            PyObject* number = is_pair ? PyTuple_GET_ITEM(merge.ptr(), side) : Py_None;
            int overflow;
            const long long id =
                PyLong_CheckExact(number) ? PyLong_AsLongLongAndOverflow(number, &overflow) : -1;
            if (id < 0 || id >= kNone)
                throw BadInput(
                    "merge " + std::to_string(pairs.size() / 2) + " must be two ids, not " +
                    nb::str(nb::module_::import_("reprlib").attr("repr")(merge)).c_str());
            pairs.push_back(u32(id));
        }
    }
    return pairs;
}

// A vocabulary, and those of a file's tokens that it does not make, by id.
using Loaded = std::pair<Vocabulary, nb::dict>;

Loaded with_unmade(Vocabulary vocabulary, const TokenTable& listed) {
    nb::dict unmade;
    for (u32 id = 0; id < listed.end_id(); ++id)
        if (listed.has(id) && !vocabulary.tokens().has(id))
            unmade[nb::int_(id)] = to_python(listed[id]);
    return {std::move(vocabulary), unmade};
}

Loaded from_ranks(const TokenTable& ranks, size_t longest_chunk, size_t most_bytes) {
    auto derive = [&] {
        const ReleaseGilFor work(ranks.size());
        return Vocabulary(merges_of_ranks(ranks, longest_chunk, answer_signals), Parts::listed,
                          most_bytes);
    };
    return with_unmade(derive(), ranks);
}

void bind_rank_readers(nb::module_& module) {
    module.def("read_ranks", [](nb::bytes file, size_t longest_chunk, size_t most_bytes) {
        const auto ranks = read_ranks(view(file));
        return ranks ? std::optional(from_ranks(*ranks, longest_chunk, most_bytes)) : std::nullopt;
    });
    module.def("from_ranks", [](nb::dict tokens, size_t longest_chunk, size_t most_bytes) {
        TokenTable ranks;
        for (const auto [number, token] : tokens) {
            const u32 id = nb::cast<u32>(number);
            if (id >= kMostIds) throw nb::value_error("a rank is out of range");
            ranks.add(id, view(nb::cast<nb::bytes>(token)));
        }
        return from_ranks(ranks, longest_chunk, most_bytes);
    });
}

void bind_json_reader(nb::module_& module) {
    nb::class_<JsonLists>(module, "JsonLists")
        .def("__len__", [](const JsonLists& self) { return self.entries.tokens().size(); })
        .def("find",
             [](const JsonLists& self, nb::bytes entry) {
                 const u32 id = self.entries.find(view(entry));
                 return id == kNone ? std::nullopt : std::optional(id);
             })
        .def("take_vocabulary", [](JsonLists& self, size_t most_bytes) {
            return with_unmade(Vocabulary(std::exchange(self.merges, {}), Parts::listed, most_bytes),
                               self.entries.tokens());
        });
    module.def("read_json_lists", [](nb::bytes file, size_t start) -> nb::object {
        const Bytes text = view(file);
        auto lists = (ReleaseGilFor(text.size()),
                      read_json_lists(text.subspan(std::min(start, text.size()))));
        if (!lists) return nb::none();
        auto span = [&](Bytes part) {
            return std::pair(part.data() - text.data(), part.data() + part.size() - text.data());
        };
        const auto vocab = span(lists->vocab_text), merges = span(lists->merges_text);
        return nb::make_tuple(std::move(*lists), vocab, merges);
    });
}

}  // namespace

void bind_vocabulary(nb::module_& module) {
    nb::enum_<Parts>(module, "Parts")
        .value("earlier", Parts::earlier)
        .value("made", Parts::made)
        .value("listed", Parts::listed);
    nb::class_<Vocabulary>(module, "Vocabulary")
        .def("__init__",
             [](Vocabulary* self, const std::vector<int>& byte_ids, nb::iterable merges,
                std::vector<u32> merge_ids, Parts parts, size_t most_bytes) {
                 MergeList list{
                     {byte_ids.begin(), byte_ids.end()}, flat_pairs(merges), std::move(merge_ids)};
                 new (self) Vocabulary(std::move(list), parts, most_bytes);
             })
        .def_prop_ro("refers_ahead", &Vocabulary::refers_ahead)
        .def_prop_ro("end_id", [](const Vocabulary& self) { return self.tokens().end_id(); })
        .def_prop_ro("merge_count",
                     [](const Vocabulary& self) { return self.merges().merge_ids.size(); })
        .def("byte_ids",
             [](const Vocabulary& self) {
                 const auto& ids = self.merges().byte_ids;
                 return std::vector<int>(ids.begin(), ids.end());
             })
        .def("merge_ids", [](const Vocabulary& self) { return self.merges().merge_ids; })
        .def("merges",
             [](const Vocabulary& self) {
                 const auto& pairs = self.merges().pairs;
                 nb::list merges;
                 for (size_t i = 0; i < pairs.size(); i += 2)
                     merges.append(nb::make_tuple(pairs[i], pairs[i + 1]));
                 return merges;
             })
        .def("token",
             [](const Vocabulary& self, u32 id) -> nb::object {
                 if (!self.tokens().has(id)) return nb::none();
                 return to_python(self.tokens()[id]);
             })
        .def("tokens", [](const Vocabulary& self) {
            nb::dict tokens;
            for (const auto* ids : {&self.merges().byte_ids, &self.merges().merge_ids})
                for (const u32 id : *ids)
                    if (id != kNone) tokens[nb::int_(id)] = to_python(self.tokens()[id]);
            return tokens;
        });
    bind_json_reader(module);
    bind_rank_readers(module);
}

}  // namespace gutenbpe
