#ifndef KILN_COMPILER_PLAN_H_
#define KILN_COMPILER_PLAN_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/flags.h"
#include "compiler/ir/graph.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"
#include "proto/program.pb.h"
#include "tensor/target.h"

namespace kiln {

// In program.graph, the node that launch N computes is named "launchN", so its scope can be found
// through the launch's origins. It is a plain op where nothing was fused, and otherwise a Custom
// node without a body, which yields the kernel's outputs and then one unread placeholder for each
// update. Its `info_path` is "akg_kernel_meta/NAME.info", with the name in program.kernels. If the
// kernel has symbols, its `symbols` attribute lists what s0, s1, ... stand for in the graph.
// Nodes run in order: a Custom node overwrites the operands that its kernel updates.
struct Plan {
  // Complete but for the keys of its kernels. Its warnings do not include Flags::warnings.
  v1::Program program;
  // In the order of program.kernels.
  std::vector<PlannedKernel> kernels;
};

// Fuses a canonical graph into kernels, and plans their launches and buffers. The same arguments
// always give the same plan; serialise its program deterministically, since it holds maps.
//
// No kernel of the plan is among `rejected`: each such kernel is split, and a warning says so. The
// pieces may be rejected in turn, so call again with all rejections so far until there is no new
// one. A rejected kernel of a single op is an Unimplemented error that names the node.
absl::StatusOr<Plan> PlanGraph(const Graph& canonical, Target target, const Flags& flags,
                               absl::Span<const RejectedKernel> rejected = {});

}  // namespace kiln

#endif  // KILN_COMPILER_PLAN_H_
