#include "tensor/target.h"

#include <iterator>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln {
namespace {

// In the order of Target.
constexpr std::string_view kNames[] = {
    "cpu-x86-64",       "cpu-avx2",         "cpu-avx512",      "cpu-aarch64",    "ascend910b1",
    "ascend910b2",      "ascend910b3",      "ascend910b4",     "ascend910_9362", "ascend910_9372",
    "ascend910_9381",   "ascend910_9382",   "ascend910_9391",  "ascend910_9392", "ascend950pr_9579",
    "ascend950pr_9589", "ascend950pr_9599", "ascend950dt_9591"};
static_assert(std::size(kNames) == static_cast<size_t>(Target::kAscend950Dt_9591) + 1);

}  // namespace

std::string_view Name(Target target) { return kNames[static_cast<int>(target)]; }

absl::StatusOr<Target> ParseTarget(std::string_view name) {
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (absl::EqualsIgnoreCase(name, kNames[i])) return static_cast<Target>(i);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "'", name, "' is not an exact target; choose one of ", absl::StrJoin(kNames, ", ")));
}

Target HostTarget() {
#if defined(__aarch64__)
  return Target::kAarch64;
#else
  if (__builtin_cpu_supports("x86-64-v4")) return Target::kAvx512;
  return __builtin_cpu_supports("x86-64-v3") ? Target::kAvx2 : Target::kX86_64;
#endif
}

bool HostCanRun(Target target) {
  const Target host = HostTarget();
  return host == Target::kAarch64 ? target == host : target <= host;
}

}  // namespace kiln
