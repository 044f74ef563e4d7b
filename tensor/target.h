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

  // Ascend chips, which no host can run. Their names are "ascend910b1", "ascend910_9362", ...
  kAscend910B1,
  kAscend910B2,
  kAscend910B3,
  kAscend910B4,
  kAscend910_9362,
  kAscend910_9372,
  kAscend910_9381,
  kAscend910_9382,
  kAscend910_9391,
  kAscend910_9392,
  kAscend950Pr_9579,
  kAscend950Pr_9589,
  kAscend950Pr_9599,
  kAscend950Dt_9591,
};

constexpr bool IsAscend(Target target) { return target >= Target::kAscend910B1; }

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
