// What growing or pruning a vocabulary needs to know of it, for Python.
#include <string_view>
#include <unordered_map>

#include "count/count.hpp"
#include "load/vocabulary.hpp"
#include "python/bind.hpp"

namespace gutenbpe {
namespace {

std::string_view key_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Leaves out the bytes that have no token.
void merge_into(std::vector<u32>& ids, const Vocabulary& vocabulary, Bytes chunk) {
    ids.resize(chunk.size());
    if (chunk.empty()) return;
    ids.resize(vocabulary.merger().merge(chunk, ids.data(), answer_signals));
    std::erase(ids, kNone);
}

std::vector<std::vector<u32>> merge_each(const Vocabulary& vocabulary,
                                         const std::vector<nb::bytes>& chunks) {
    std::vector<std::vector<u32>> merged(chunks.size());
    for (size_t i = 0; i < chunks.size(); ++i) merge_into(merged[i], vocabulary, view(chunks[i]));
    return merged;
}

std::vector<u64> count_tokens(const Counter& counts, const Vocabulary& vocabulary,
                              nb::dict whole_tokens) {
    std::unordered_map<std::string_view, u32> whole;
    size_t end_id = vocabulary.tokens().end_id();
    for (const auto [token, number] : whole_tokens) {
        const u32 id = nb::cast<u32>(number);
        whole.emplace(key_of(view(nb::cast<nb::bytes>(token))), id);
        end_id = std::max(end_id, size_t{id} + 1);
    }
    const ReleaseGilFor work;
    std::vector<u64> totals(end_id);
    std::vector<u32> ids;
    size_t done = 0;
    counts.for_each([&](Bytes chunk, u64 count) {
        if (++done % (1 << 16) == 0) answer_signals();
        if (const auto found = whole.find(key_of(chunk)); found != whole.end())
            ids.assign(1, found->second);
        else merge_into(ids, vocabulary, chunk);
        for (const u32 id : ids) totals[id] += count;
    });
    return totals;
}

}  // namespace

void bind_resizing(nb::module_& module) {
    module.def("merge_each", &merge_each);
    module.def("count_tokens", &count_tokens);
}

}  // namespace gutenbpe
