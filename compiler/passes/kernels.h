#ifndef KILN_COMPILER_PASSES_KERNELS_H_
#define KILN_COMPILER_PASSES_KERNELS_H_

#include "absl/status/status.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Finds the distinct kernels of a list whose order is final, and points each launch at its own. A
// launch whose kernel the back end rejected is split, until none is or one op remains: an error.
//
// Every body is cleaned until nothing changes, so a kernel that is planned again, as when its
// kernel-info file is read back, keeps its digest.
absl::Status AssignKernels(LaunchList& list, const PassContext& context);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_KERNELS_H_
