// The JSON with which MindSpore asks Ascend's TBE compiler for the kernel of a single op.

#ifndef KILN_COMPILER_TBE_JOB_H_
#define KILN_COMPILER_TBE_JOB_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/attributes.h"
#include "compiler/ir/graph.h"
#include "compiler/tbe/registry.h"
#include "tensor/target.h"

namespace kiln::tbe {

struct OpTensor {
  // With the logical shape.
  TensorType type;
  // Empty leaves the choice to the registry.
  std::string format;
  // For an option that the kernel takes as an input.
  std::optional<std::vector<int64_t>> value;
};

// One use of an op, in MindSpore's terms.
struct SingleOp {
  std::string full_name;
  std::vector<OpTensor> inputs;
  std::vector<OpTensor> outputs;
  // `dyn_input_sizes` says how many tensors each dynamic input has.
  Attributes attributes;
};

struct Job {
  // "<kernel>_<hash>_0": the same for ops that differ only in their names.
  std::string name;
  std::string json;
};

absl::StatusOr<Job> WriteJob(const SingleOp& op, const RegisteredOp& entry, Target target);

// One job for each distinct op that a rewritten graph leaves unfused. Errors name the node.
absl::StatusOr<std::vector<Job>> WriteJobs(const Graph& graph, const Registry& registry,
                                           Target target);

}  // namespace kiln::tbe

#endif  // KILN_COMPILER_TBE_JOB_H_
