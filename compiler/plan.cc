#include "compiler/plan.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/passes/buffer_plan.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/to_graph.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

// Comes from the source graph, in whose terms callers bind symbols and are told of errors.
void DescribeInterface(const Graph& graph, v1::Program& program) {
  for (NodeId id = 0; id < graph.input_count; ++id)
    ToProto(graph[id].type.tensor, program.add_inputs());
  for (const Graph::Output& output : graph.outputs)
    ToProto(graph[output.value].type.tensor, program.add_outputs());
  for (const Graph::Update& update : graph.updates) program.add_updated_inputs(update.input);
  for (const auto& [left, right] : graph.constraints) {
    v1::Graph::Constraint& constraint = *program.add_constraints();
    constraint.set_left(left.ToString());
    constraint.set_right(right.ToString());
  }
}

}  // namespace

absl::StatusOr<Plan> PlanGraph(const Graph& canonical, Target target, const Flags& flags,
                               absl::Span<const RejectedKernel> rejected) {
  ABSL_ASSIGN_OR_RETURN(LaunchList list, RunPipeline(canonical, {target, flags, rejected}));
  ABSL_ASSIGN_OR_RETURN(const Graph rewritten, ToGraph(list));

  Plan plan;
  v1::Program& program = plan.program;
  program.set_target(Name(target));
  DescribeInterface(canonical, program);
  PlanBuffers(list, program);
  ToProto(rewritten, program.mutable_graph());
  for (const PlannedKernel& kernel : list.kernels) program.add_kernels()->set_name(kernel.name);
  for (std::string& warning : list.warnings) program.add_warnings(std::move(warning));
  plan.kernels = std::move(list.kernels);
  return plan;
}

}  // namespace kiln
