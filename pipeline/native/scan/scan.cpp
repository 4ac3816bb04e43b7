#include "scan/scan.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace gutenbpe {
namespace {

// Asks the processor itself, since __builtin_cpu_supports is a stub in Zig, which builds the wheel.
Path best_path() {
#ifdef __x86_64__
    auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_POPCNT) ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d))
        return Path::portable;
    // The kinds of register that the system saves when it switches threads.
    constexpr unsigned kAvxRegisters = 0x06, kAvx512Registers = 0xE6;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has(saved, kAvxRegisters) || !has(b, bit_AVX2 | bit_BMI | bit_BMI2)) return Path::portable;
    const bool has_avx512 = has(saved, kAvx512Registers) &&
                            has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
                            has(c, bit_AVX512VBMI | bit_AVX512VBMI2);
    return has_avx512 ? Path::avx512 : Path::avx2;
#else
    return Path::portable;
#endif
}

template <Pattern P>
void scan_portable(Chunks& out, const u8* end, size_t longest) {
    for (const u8* at = out.text; at < end && out.has_room();)
        out.add(at = Matcher<P>{end}.chunk_end(at), longest);
}

}  // namespace

void Chunks::refuse_chunk(size_t longest) {
    throw BadInput("a chunk is longer than the limit of " + std::to_string(longest >> 20) +
                   " MiB; use a pattern that cuts this text, or pass it as several documents");
}

ScanFunction scan_function(Pattern pattern) {
    if (path_in_use() != Path::portable)
        if (const ScanFunction vector = vector_scan_function(pattern)) return vector;
    return with_pattern(pattern, []<Pattern P>() -> ScanFunction { return scan_portable<P>; });
}

std::atomic<Path> chosen_path = best_path();

std::vector<std::string> available_paths() {
    const char* const names[] = {"portable", "avx2", "avx512"};
    return {names, names + int(best_path()) + 1};
}

void use_path(const std::string& name) {
    const auto paths = available_paths();
    const auto found = std::ranges::find(paths, name);
    if (found == paths.end()) throw BadInput("this processor has no path called " + name);
    chosen_path = Path(found - paths.begin());
}

}  // namespace gutenbpe
