#ifndef KILN_COMPILER_PLAN_H_
#define KILN_COMPILER_PLAN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/flags.h"
#include "compiler/ir/graph.h"
#include "proto/program.pb.h"
#include "tensor/target.h"

namespace kiln {

// One distinct kernel, ready for a back end.
struct PlannedKernel {
  // Canonical and functional, of primitives only.
  Graph body;
  // Digest(body).
  std::string digest;
};

// A kernel that the back end refused. One that timed out or crashed it was not refused.
struct RejectedKernel {
  // PlannedKernel::digest.
  std::string digest;
  std::string reason;
};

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
