// What the reports count, for Python: the cost of ids under the n-gram models, and words.
#include <algorithm>

#include "python/bind.hpp"
#include "score/ngram.hpp"

namespace gutenbpe {
namespace {

using Bits = std::vector<double>;

std::pair<Bits, Bits> ngram_bits(ArrayIn<u32> text, u32 vocab_size,
                                 const std::vector<size_t>& edges) {
    if (edges.empty() || !std::ranges::is_sorted(edges) || edges.back() > text.size())
        throw nb::value_error("the edges must lie in the text, in order");
    const ReleaseGilFor work(text.size());
    const Probabilities found = kneser_ney({text.data(), text.size()}, edges[0], vocab_size);
    const auto between_edges = [&](const Pages<double>& probabilities) {
        Bits bits;
        for (size_t i = 1; i < edges.size(); ++i)
            bits.push_back(bits_of({&probabilities[edges[i - 1] - edges[0]], edges[i] - edges[i - 1]}));
        return bits;
    };
    return {between_edges(found.bigram), between_edges(found.trigram)};
}

size_t count_words(nb::bytes bytes) {
    const Bytes text = view(bytes);
    const ReleaseGilFor work(text.size());
    const auto is_space = [](u8 byte) { return (byte == ' ') | (u8(byte - '\t') <= '\r' - '\t'); };
    size_t words = !text.empty() && !is_space(text[0]);
    for (size_t i = 1; i < text.size(); ++i) words += is_space(text[i - 1]) & !is_space(text[i]);
    return words;
}

}  // namespace

void bind_scores(nb::module_& module) {
    module.def("ngram_bits", ngram_bits, "text"_a.noconvert(), "vocab_size"_a, "edges"_a);
    module.def("count_words", count_words);
}

}  // namespace gutenbpe
