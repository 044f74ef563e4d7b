#ifndef KILN_COMPILER_PASSES_SPLIT_H_
#define KILN_COMPILER_PASSES_SPLIT_H_

#include <vector>

#include "absl/status/status.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Cuts each fused kernel that exceeds the flags' limits, where the fewest bytes cross.
absl::Status Split(LaunchList& list, const PassContext& context);

// Gives launches that do the work of one with at most half its ops each, and adds the buffers
// between them to `list`. The launch must have several ops, and may have updates.
absl::StatusOr<std::vector<Launch>> Halve(const Launch& launch, LaunchList& list,
                                          const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_SPLIT_H_
