#ifndef KILN_TENSOR_TARGET_H_
#define KILN_TENSOR_TARGET_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// What a kernel is compiled for.
enum class Target : uint8_t {
  kX86_64,   // SSE2
  kAvx2,     // x86-64-v3: AVX2, FMA, F16C, BMI2
  kAvx512,   // x86-64-v4: AVX-512 F, BW, CD, DQ, VL
  kAarch64,  // Armv8.0 with NEON
};

// "cpu-avx512".
std::string_view Name(Target target);
// The inverse of Name, in any letter case. Plain "cpu" is refused: it names the machine that will
// run the kernel, which only the caller knows.
absl::StatusOr<Target> ParseTarget(std::string_view name);

// The best target that this machine runs.
Target HostTarget();
bool HostCanRun(Target target);

}  // namespace kiln

#endif  // KILN_TENSOR_TARGET_H_
