#include "compiler/passes/cse.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/select.h"

namespace kiln {
namespace {

bool Commutes(Op op) {
  return op == Op::kAdd || op == Op::kMul || op == Op::kEqual || op == Op::kNotEqual ||
         op == Op::kLogicalAnd || op == Op::kLogicalOr || op == Op::kBitwiseAnd ||
         op == Op::kBitwiseOr || op == Op::kBitwiseXor;
}

// A node, as far as its value goes.
struct Expression {
  const Node* node;

  decltype(Node::operands) Operands() const {
    decltype(Node::operands) operands = node->operands;
    if (Commutes(node->op) && operands[0] > operands[1]) std::swap(operands[0], operands[1]);
    return operands;
  }
  std::string_view Bytes() const { return node->literal ? node->literal->bytes() : ""; }

  friend bool operator==(const Expression& a, const Expression& b) {
    return a.node->def == b.node->def && a.Operands() == b.Operands() && a.Bytes() == b.Bytes() &&
           a.node->type == b.node->type && a.node->attributes == b.node->attributes;
  }
  template <typename H>
  friend H AbslHashValue(H state, const Expression& e) {
    state = H::combine(std::move(state), e.node->def, e.Operands());
    if (e.node->literal) state = H::combine(std::move(state), e.Bytes(), e.node->shape());
    for (const auto& [name, value] : e.node->attributes)
      state = H::combine(std::move(state), value);
    return state;
  }
};

}  // namespace

absl::Status EliminateCommonSubexpressions(Graph& graph, const PassContext& context) {
  absl::flat_hash_set<Expression> seen;
  seen.reserve(graph.size() - graph.input_count);
  ReplaceNodes(graph, [&](NodeId id) {
    const Node& node = graph[id];
    if (IsKernel(node.op) || !WhyKept(node, context.target).empty()) return id;
    return static_cast<NodeId>(seen.insert({&node}).first->node - graph.nodes.data());
  });
  return absl::OkStatus();
}

absl::Status EliminateDeadCode(Graph& graph, const PassContext& context) {
  graph = RemoveDeadNodes(std::move(graph));
  return absl::OkStatus();
}

}  // namespace kiln
