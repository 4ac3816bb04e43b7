// NFC, frozen at Unicode 9.0 as in tokenizers. Characters that came later stay as they are.
#pragma once

#include <vector>

#include "unicode/unicode.hpp"

namespace gutenbpe {

inline constexpr size_t kMostNfcGrowth = 3;

// Returns `text` itself if it is in NFC, and otherwise a view of `scratch`. Invalid UTF-8 is passed
// on. `origins` gets, for each byte of the result, the offset in `text` of its character's source.
Bytes to_nfc(Bytes text, std::vector<u8>& scratch, std::vector<size_t>* origins = nullptr);

}  // namespace gutenbpe
