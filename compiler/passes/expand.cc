#include "compiler/passes/expand.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/select.h"

namespace kiln {
namespace {

using Expander = Value (Builder::*)(const Node&, Operands);

absl::Status ExpandWhere(Graph& graph, Expander expand,
                         absl::FunctionRef<bool(const Node&)> chosen) {
  if (absl::c_none_of(graph.nodes, chosen)) return absl::OkStatus();
  const auto rule = [&](Builder& b, const Node& node, Operands operands) {
    if (chosen(node)) return (b.*expand)(node, operands);
    if (node.op == Op::kTupleGetItem && operands[0].node().op == Op::kMakeTuple) {
      return Element(operands[0], node.attributes.Int("index"));
    }
    return b.Copy(node, operands);
  };
  ABSL_ASSIGN_OR_RETURN(Graph expanded, Rewrite(graph, rule));
  graph = RemoveDeadNodes(std::move(expanded));
  return absl::OkStatus();
}

}  // namespace

absl::Status Fallback(Graph& graph, const PassContext& context) {
  const Flags& flags = context.flags;
  return ExpandWhere(graph, &Builder::ExpandOnce, [&](const Node& node) {
    return node.def->fallback && WhyKept(node, context.target).empty() &&
           !flags.expand_ops.disable.contains(node.def->name);
  });
}

absl::Status Expand(Graph& graph, const PassContext& context) {
  return ExpandWhere(graph, &Builder::Expand, [&](const Node& node) {
    return node.op == Op::kComposite && WhyKept(node, context.target).empty();
  });
}

}  // namespace kiln
