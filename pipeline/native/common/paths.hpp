// Which of the processor's instructions the core uses. Every path gives the same results.
#pragma once

#include <atomic>
#include <string>
#include <vector>

// Only the functions marked so use the instructions, so the module loads on any x86-64.
#define GUTENBPE_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define GUTENBPE_AVX512 \
    __attribute__((     \
        target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2")))

namespace gutenbpe {

enum class Path { portable, avx2, avx512 };

extern std::atomic<Path> chosen_path;
inline Path path_in_use() { return chosen_path.load(std::memory_order_relaxed); }

// For tests and benchmarks. The last path is the default.
std::vector<std::string> available_paths();
void use_path(const std::string& name);

}  // namespace gutenbpe
