#include "compiler/passes/flatten.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "compiler/aclnn/op_kernel.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/rewrite.h"

namespace kiln {
namespace {

constexpr std::string_view kNoBody =
    "a Custom node needs its body, its kernel-info file or an installed op's reg_op_name";
constexpr std::string_view kNotAlone = "an installed custom op cannot be part of another kernel";

bool IsAnnotated(const Node& node) {
  return absl::c_any_of(node.attributes,
                        [](const auto& entry) { return IsAnnotation(entry.first); });
}

bool IsFlat(const Node& node) {
  return node.op != Op::kComposite && node.op != Op::kPlaceholder && !IsKernel(node.op) &&
         !IsAnnotated(node);
}

Value Zeros(Builder& b, const TensorType& type) {
  return BroadcastTo(b.Scalar(type.dtype, 0), type.shape);
}

Value AddFlat(Builder& b, const Node& node, Operands operands);

// Recurses only as deep as kernels nest.
Value Inline(Builder& b, const Graph& body, Operands operands) {
  std::vector<Value> values(operands.begin(), operands.end());
  for (NodeId id = body.input_count; id < body.size(); ++id) {
    std::vector<Value> inner;
    for (NodeId operand : body[id].operands) inner.push_back(values[operand]);
    values.push_back(AddFlat(b, body[id], inner));
  }
  std::vector<Value> results;
  for (const Graph::Output& output : body.outputs) {
    // A kernel rounds its outputs, and so must what stands in for it.
    const Value result = values[output.value];
    results.push_back(IsHalf(result.dtype()) ? b.Add(Op::kCast, {result},
                                                     {{"dst_type", DTypeAttribute(result.dtype())}})
                                             : result);
  }
  return b.Add(Op::kMakeTuple, results);
}

Value AddFlat(Builder& b, const Node& node, Operands operands) {
  if (node.op == Op::kComposite) return b.Expand(node, operands);
  if (node.op == Op::kTupleGetItem) return Element(operands[0], node.attributes.Int("index"));
  if (node.op == Op::kPlaceholder) return Zeros(b, node.type.tensor);
  if (IsVendorOp(node)) return b.Fail(kNotAlone);
  if (IsKernel(node.op)) return node.body ? Inline(b, *node.body, operands) : b.Fail(kNoBody);
  if (!IsAnnotated(node)) return b.Copy(node, operands);
  Node bare = node;
  for (const auto& [name, value] : node.attributes) {
    if (IsAnnotation(name)) bare.attributes.Erase(name);
  }
  return b.Copy(bare, operands);
}

absl::Status ZeroPlaceholdersThatAreRead(Graph& graph) {
  absl::flat_hash_set<const Node*> read;
  const auto note = [&](NodeId id) {
    if (graph[id].op == Op::kPlaceholder) read.insert(&graph[id]);
  };
  for (const Node& node : graph.nodes) absl::c_for_each(node.operands, note);
  for (const Graph::Update& update : graph.updates) note(update.value);
  if (read.empty()) return absl::OkStatus();
  const auto rule = [&](Builder& b, const Node& node, Operands operands) {
    return read.contains(&node) ? Zeros(b, node.type.tensor) : b.Copy(node, operands);
  };
  ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, rule));
  return absl::OkStatus();
}

// The node itself or, once it has been wrapped, the call in its body. Null for other kernels.
const Node* VendorOpOf(const Node& node, Target target) {
  const Node* op = node.body ? FindAclnnOp(*node.body, target) : &node;
  return op != nullptr && IsVendorOp(*op) ? op : nullptr;
}

// Gives the node a body that holds just the call, so that it is planned as any given kernel is.
absl::Status WrapVendorOp(const Graph& graph, Node& node) {
  Builder b;
  b.SetSource(node);
  std::vector<Value> operands;
  for (const NodeId operand : node.operands)
    operands.push_back(b.Input("", graph[operand].type.tensor));
  std::vector<TensorType> results;
  for (const Type& result : *node.type.elements) results.push_back(result.tensor);
  b.Output(b.Custom(results, operands, {{"reg_op_name", node.attributes.Text("reg_op_name")}}));
  ABSL_ASSIGN_OR_RETURN(Graph body, std::move(b).Finish());
  node.body = std::make_shared<const Graph>(std::move(body));
  return absl::OkStatus();
}

}  // namespace

absl::Status FlattenBody(Graph& body) {
  if (absl::c_all_of(body.nodes, IsFlat)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(Graph flat, Rewrite(body, AddFlat));
  body = RemoveDeadNodes(std::move(flat));
  return absl::OkStatus();
}

absl::Status Flatten(Graph& graph, const PassContext& context) {
  bool has_placeholders = false;
  for (Node& node : graph.nodes) {
    has_placeholders |= node.op == Op::kPlaceholder;
    if (!IsKernel(node.op)) continue;
    if (const Node* op = VendorOpOf(node, context.target)) {
      const absl::Status callable = CheckVendorOp(*op, context.target);
      if (!callable.ok()) return NodeError(callable.code(), node, callable.message());
      if (node.body == nullptr) ABSL_RETURN_IF_ERROR(WrapVendorOp(graph, node));
      continue;
    }
    if (node.body == nullptr) return NodeError(absl::StatusCode::kInvalidArgument, node, kNoBody);
    if (absl::c_all_of(node.body->nodes, IsFlat)) continue;
    Graph body = *node.body;
    ABSL_RETURN_IF_ERROR(FlattenBody(body));
    node.body = std::make_shared<const Graph>(std::move(body));
  }
  return has_placeholders ? ZeroPlaceholdersThatAreRead(graph) : absl::OkStatus();
}

}  // namespace kiln
