// Reads the long lists of tokenizer files straight into tables.
//
// A reader gives nothing for a file that is damaged, or is written in an unusual way. The Python
// readers then take it, and they alone say what is wrong with a file.
#pragma once

#include <optional>

#include "load/vocabulary.hpp"

namespace gutenbpe {

// model.vocab and model.merges of a tokenizer.json.
struct JsonLists {
    Bytes vocab_text, merges_text;  // where they are in the file, whose other parts go unchecked
    TokenIndex entries;             // in UTF-8, as the file writes them
    MergeList merges;
};

std::optional<JsonLists> read_json_lists(Bytes file);

// tiktoken's lines, each of a token in base64 and its rank.
std::optional<TokenTable> read_ranks(Bytes file);

// The merges that encode as tiktoken does with these ranks, but for its look-up of whole chunks.
// Tokens that are longer than any chunk get none.
MergeList merges_of_ranks(const TokenTable& ranks, size_t longest_chunk, Poll poll);

}  // namespace gutenbpe
