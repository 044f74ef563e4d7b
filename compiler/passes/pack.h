#ifndef KILN_COMPILER_PASSES_PACK_H_
#define KILN_COMPILER_PASSES_PACK_H_

#include "absl/status/status.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Lets small independent kernels, such as an optimiser's updates, share a launch. Only small
// kernels are delayed, and only a few share a launch, so neither peak memory nor compile time grows
// by much. Copies of one kernel are packed alike, so the packs too compile once.
absl::Status Pack(LaunchList& list, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_PACK_H_
