#ifndef KILN_TESTS_AARCH64_EMULATOR_H_
#define KILN_TESTS_AARCH64_EMULATOR_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tensor/kernel_abi.h"

namespace kiln {

// One call of a StepFunction.
struct StepCall {
  std::string_view code;
  int64_t entry = 0;
  // Two buffers are either the same or disjoint.
  std::vector<absl::Span<char>> buffers;
  std::vector<int64_t> arguments;
  int64_t begin = 0;
  int64_t end = 1;
  int64_t scratch_bytes = 0;
};

// Makes the call on AArch64 code under qemu-user, and copies what it changed back into the buffers.
// Each buffer and the scratch end at an unmapped page; an overrun, like any crash, is an Internal
// error. It finds qemu from the working directory that Bazel gives tests. Thread-safe.
absl::StatusOr<StepStatus> RunOnAarch64(const StepCall& call);

}  // namespace kiln

#endif  // KILN_TESTS_AARCH64_EMULATOR_H_
