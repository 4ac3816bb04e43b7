// All that either model knows of the last token of (a, b, c) is found among the trigrams with the
// same middle token. So they are sorted by b and then a, and counted in rows as long as the
// vocabulary, which stay in the cache. Nothing is hashed.
#include "score/ngram.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gutenbpe {
namespace {

constexpr double kDiscount = 0.75;

struct Trigram {
    u32 first, last;
    u32 position;  // of the last token
};
using Trigrams = std::span<const Trigram>;

// How often each token follows one context.
class Row {
  public:
    explicit Row(u32 vocab_size) : counts_(size_t{vocab_size} + 1), followers_(counts_.size() + 1) {}

    // Counts the token if `wanted`, and says whether that was its first time. No predictor could
    // foresee either, so there is no branch.
    bool add(u32 id, bool wanted = true) {
        const bool is_new = wanted & !counts_[id];
        counts_[id] += wanted;
        total_ += wanted;
        followers_[distinct_] = id;
        distinct_ += is_new;
        return is_new;
    }

    void clear() {
        for (size_t i = 0; i < distinct_; ++i) counts_[followers_[i]] = 0;
        distinct_ = total_ = 0;
    }

    double probability(u32 id, double under_lower_order) const {
        if (!total_) return under_lower_order;
        const double kept = std::max(counts_[id] - kDiscount, 0.0);
        const double freed = kDiscount * double(distinct_);
        // Divided apart: some processors would fuse a product and a sum, and round them otherwise.
        return kept / double(total_) + freed * under_lower_order / double(total_);
    }

  private:
    Pages<u32> counts_, followers_;
    size_t distinct_ = 0, total_ = 0;
};

// Where each id's bucket starts, when the positions of `ids` are sorted by their id.
std::vector<u32> bucket_starts(std::span<const u32> ids, u32 vocab_size) {
    std::vector<u32> starts(size_t{vocab_size} + 2);
    for (const u32 id : ids) ++starts[id + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
}

// A text's trigrams, by their middle token, then their first, then their position.
class SortedTrigrams {
  public:
    SortedTrigrams(std::span<const u32> text, u32 vocab_size)
        : trigrams_(text.size() - 2),
          starts_(bucket_starts(text.subspan(1, trigrams_.size()), vocab_size)) {
        const Pages<u32> by_first(trigrams_.size());
        std::vector<u32> next = bucket_starts(text.first(by_first.size()), vocab_size);
        for (u32 at = 0; at < by_first.size(); ++at) by_first[next[text[at]]++] = at;
        next = starts_;
        for (size_t i = 0; i < by_first.size(); ++i) {
            __builtin_prefetch(&text[by_first[std::min(i + 16, by_first.size() - 1)]]);
            const u32 at = by_first[i];
            trigrams_[next[text[at + 1]]++] = {text[at], text[at + 2], at + 2};
        }
    }

    Trigrams around(u32 middle) const {
        return {trigrams_.begin() + starts_[middle], trigrams_.begin() + starts_[middle + 1]};
    }

  private:
    Pages<Trigram> trigrams_;
    std::vector<u32> starts_;
};

// Calls `visit` with each run of trigrams that have the same first token.
void for_each_context(Trigrams trigrams, auto&& visit) {
    for (auto start = trigrams.begin(), end = start; start != trigrams.end(); start = end) {
        while (end != trigrams.end() && end->first == start->first) ++end;
        visit(Trigrams(start, end));
    }
}

}  // namespace

Probabilities kneser_ney(std::span<const u32> text, size_t fitted, u32 vocab_size) {
    const u32 gap = vocab_size;
    if (text.size() >= kNone)
        throw BadInput("the n-gram sample has over 4 billion tokens; lower ngram.sample_bytes");
    if (fitted < 2 || fitted > text.size() || text[0] != gap || text[1] != gap ||
        std::ranges::max(text) > gap)
        throw std::invalid_argument("the text must open with two breaks, and hold known ids");
    const SortedTrigrams sorted(text, vocab_size);
    const auto fits_bigram = [&](Trigram each) -> bool {
        return (each.position < fitted) & (each.last != gap);
    };
    const auto fits_trigram = [&](Trigram each) -> bool {
        return fits_bigram(each) & (each.first != gap);
    };

    // The rows of the bigram model, and of the trigram model, from the shortest context up.
    Row bigram_1(vocab_size), bigram_2(vocab_size);
    Row trigram_1(vocab_size), trigram_2(vocab_size), trigram_3(vocab_size);
    for (u32 middle = 0; middle < gap; ++middle) {
        for (const Trigram each : sorted.around(middle)) {
            bigram_1.add(each.last, bigram_2.add(each.last, fits_bigram(each)));
            trigram_1.add(each.last, trigram_2.add(each.last, fits_trigram(each)));
        }
        bigram_2.clear();
        trigram_2.clear();
    }

    const double uniform = 1.0 / vocab_size;
    Probabilities found{Pages<double>(text.size() - fitted), Pages<double>(text.size() - fitted)};
    const auto score = [&](Trigram each) {
        const u32 id = each.last;
        double bigram = 1, trigram = 1;
        if (id != gap) {
            bigram = bigram_2.probability(id, bigram_1.probability(id, uniform));
            trigram = trigram_2.probability(id, trigram_1.probability(id, uniform));
            trigram = trigram_3.probability(id, trigram);
        }
        found.bigram[each.position - fitted] = bigram;
        found.trigram[each.position - fitted] = trigram;
    };
    // For each token that bigram_2 has, the first token of the latest trigram that ended with it.
    const Pages<u32> latest_first(size_t{vocab_size} + 1);
    for (u32 middle = 0; middle <= gap; ++middle) {
        const bool follows_gap = middle == gap;
        for (const Trigram each : follows_gap ? Trigrams() : sorted.around(middle)) {
            // The first tokens come in order, so one that differs from the latest is a new one.
            u32& before = latest_first[each.last];
            const bool is_new = bigram_2.add(each.last, fits_bigram(each)) | (before != each.first);
            trigram_2.add(each.last, is_new & fits_trigram(each));
            before = fits_bigram(each) ? each.first : before;
        }
        for_each_context(sorted.around(middle), [&](Trigrams context) {
            if (context.back().position < fitted) return;
            for (const Trigram each : context) {  // the fitted ones come first
                if (each.position >= fitted) score(each);
                else if (!follows_gap && fits_trigram(each)) trigram_3.add(each.last);
            }
            trigram_3.clear();
        });
        bigram_2.clear();
        trigram_2.clear();
    }
    return found;
}

double bits_of(std::span<const double> probabilities) {
    double product = 1, logarithm = 0;
    int exponent;
    for (const double probability : probabilities) {
        product *= probability;
        if (product > 0x1p-500) continue;  // far from underflowing
        product = std::frexp(product, &exponent);
        logarithm += exponent;
    }
    // Squaring a number from 1 to 2 doubles its logarithm, and so shows that one bit at a time.
    product = 2 * std::frexp(product, &exponent);
    logarithm += exponent - 1;
    for (double bit = 0.5; bit > 0x1p-40; bit /= 2) {
        product *= product;
        if (product < 2) continue;
        product /= 2;
        logarithm += bit;
    }
    return 0 - logarithm;
}

}  // namespace gutenbpe
