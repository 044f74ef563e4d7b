#include "compiler/ir/verifier.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/ops/rules.h"

namespace kiln {
namespace {

using ops::Invalid;

absl::Status VerifyAtDepth(const Graph& graph, int depth);

// What Builder takes for granted.
absl::Status CheckStructure(const Graph& graph, NodeId id, int depth) {
  const Node& node = graph[id];
  if (node.def == nullptr || node.def->op != node.op) return Invalid("its op has no definition");
  if ((node.op == Op::kInput) != (id < graph.input_count)) {
    return Invalid("the inputs must be exactly the first ", graph.input_count, " nodes");
  }
  for (const NodeId operand : node.operands) {
    if (operand < 0 || operand >= id) return Invalid("operand %", operand, " does not precede it");
  }
  if (node.literal && node.op != Op::kConstant) return Invalid("only a Constant has a literal");
  if (!node.body) return absl::OkStatus();
  if (node.def->fusion != FusionClass::kKernel) return Invalid("only a kernel has a body");
  return VerifyAtDepth(*node.body, depth + 1);
}

absl::Status CheckAgainst(const Node& node, const Node& rebuilt) {
  if (node.type != rebuilt.type) {
    return Invalid("its type is ", node.type.ToString(), ", not ", rebuilt.type.ToString());
  }
  if (node.operands != rebuilt.operands) return Invalid("an operand is not a tensor");
  if (node.attributes != rebuilt.attributes)
    return Invalid("its attributes are not in normal form");
  return absl::OkStatus();
}

absl::Status CheckResults(const Graph& graph, Builder& b) {
  b.SetSource({});
  for (const auto& [value, name] : graph.outputs) {
    if (value < 0 || value >= graph.size() || !graph[value].type.is_tensor()) {
      return Invalid("output %", value, " is not a tensor of the graph");
    }
  }
  NodeId previous = kNoNode;
  for (const auto& [input, value] : graph.updates) {
    if (input <= previous) return Invalid("updates must follow the order of the inputs");
    b.Update({&b, previous = input}, {&b, value});
  }
  return b.status();
}

absl::Status VerifyAtDepth(const Graph& graph, int depth) {
  if (depth > kMaxNestingDepth) {
    return Invalid("kernel bodies nest deeper than the limit of ", kMaxNestingDepth);
  }
  if (graph.input_count < 0 || graph.input_count > graph.size()) {
    return Invalid("the graph claims ", graph.input_count, " inputs");
  }
  Builder b;
  for (const auto& [left, right] : graph.constraints) b.RequireEqual(left, right);
  const size_t constraints = b.graph().constraints.size();
  std::vector<Value> operands;
  for (NodeId id = 0; id < graph.size() && b.status().ok(); ++id) {
    const Node& node = graph[id];
    b.SetSource(node);
    absl::Status valid = CheckStructure(graph, id, depth);
    if (valid.ok()) {
      operands.clear();
      for (const NodeId operand : node.operands) operands.push_back({&b, operand});
      valid = CheckAgainst(node, b.Copy(node, operands).node());
    }
    if (valid.ok() && b.graph().constraints.size() > constraints) {
      const auto& [left, right] = b.graph().constraints.back();
      valid = Invalid("the graph lacks its constraint ", left, " == ", right);
    }
    if (!valid.ok()) b.Fail(valid.message());
  }
  ABSL_RETURN_IF_ERROR(b.status());
  return CheckResults(graph, b);
}

}  // namespace

absl::Status Verify(const Graph& graph) { return VerifyAtDepth(graph, 0); }

}  // namespace kiln
