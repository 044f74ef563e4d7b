#include "compiler/reference/evaluate.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/rewrite.h"
#include "compiler/reference/operations.h"
#include "compiler/reference/symbol_sizes.h"

namespace kiln {
namespace reference {
namespace {

// A dense copy in the array's own element type.
absl::StatusOr<Array> Export(const Array& array) {
  ABSL_ASSIGN_OR_RETURN(const Array result,
                        Array::Allocate(array.dtype, array.shape, /*rounded=*/true));
  const Format& format = Format::Of(array.dtype);
  const auto round = [&](Element x, Element) { return Rounded(format, x); };
  ABSL_RETURN_IF_ERROR(IsHalf(array.dtype) ? MapEach(result, {array}, round) : Copy(array, result));
  return result;
}

// Whether a half result can be more precise than its operands.
bool GainsPrecision(Op op) {
  const bool selects = op == Op::kMaximum || op == Op::kMinimum || op == Op::kSelect;
  return (op >= Op::kSqrt && IsElementwise(op) && !selects) || op == Op::kReduceSum ||
         op == Op::kReduceProd || op == Op::kScatter || op == Op::kCumSum || IsLibraryCall(op);
}

// Runs a functional graph of primitives and kernels.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const SymbolSizes& sizes, bool is_body)
      : graph_(graph),
        sizes_(sizes),
        is_body_(is_body),
        values_(graph.size()),
        facts_(graph.size()) {
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      const Node& node = graph[id];
      const bool sums = node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kReduceSum;
      for (const NodeId operand : node.operands) {
        facts_[operand].last_use = std::max(facts_[operand].last_use, id);
        facts_[operand].reaches_sum |= sums || facts_[id].reaches_sum;
      }
    }
  }

  // Gives the outputs, and then the updates' values.
  absl::StatusOr<std::vector<Array>> Run(Arrays inputs) && {
    std::vector<NodeId> wanted;
    for (const Graph::Output& output : graph_.outputs) wanted.push_back(output.value);
    for (const Graph::Update& update : graph_.updates) wanted.push_back(update.value);
    absl::flat_hash_map<NodeId, Array> exported;
    for (const NodeId id : wanted) exported[id];

    for (NodeId id = 0; id < graph_.size(); ++id) {
      const absl::Status status = id < graph_.input_count ? Keep(id, inputs[id]) : Step(id);
      if (!status.ok()) return Blame(graph_[id], status);
      if (const auto slot = exported.find(id); slot != exported.end()) {
        ABSL_ASSIGN_OR_RETURN(slot->second, Export(values_[id][0]));
      }
      ABSL_RETURN_IF_ERROR(AllowForCut(id));
      for (const NodeId operand : graph_[id].operands) {
        if (facts_[operand].last_use == id) values_[operand].clear();
      }
      if (facts_[id].last_use == kNoNode) values_[id].clear();
    }
    std::vector<Array> results;
    for (const NodeId id : wanted) results.push_back(exported[id]);
    return results;
  }

 private:
  struct Facts {
    NodeId last_use = kNoNode;
    bool reaches_sum = false;
  };

  static absl::Status Blame(const Node& node, const absl::Status& status) {
    const std::string name =
        node.name.empty() ? "" : absl::StrCat("node \"", absl::Utf8SafeCEscape(node.name), "\": ");
    return {status.code(), absl::StrCat(name, node.op_name(), ": ", status.message())};
  }

  absl::Status Keep(NodeId id, absl::StatusOr<Array> array) {
    if (!array.ok()) return array.status();
    values_[id] = {*std::move(array)};
    return absl::OkStatus();
  }

  absl::Status Step(NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::kTupleGetItem) {
      return Keep(id, values_[node.operands[0]][node.attributes.Int("index")]);
    }
    std::vector<Array> operands;
    for (const NodeId operand : node.operands) operands.push_back(values_[operand][0]);
    if (node.body) {
      ABSL_ASSIGN_OR_RETURN(values_[id], Evaluator(*node.body, sizes_, true).Run(operands));
      return absl::OkStatus();
    }
    if (node.op == Op::kCustom) return absl::InvalidArgumentError("it has no body to evaluate");
    if (node.literal) return Keep(id, Array::Of(*node.literal));
    ABSL_ASSIGN_OR_RETURN(const Sizes shape, Resolve(node.shape(), sizes_));
    if (IsView(node.op)) return Keep(id, View(node, operands[0], shape));
    ABSL_RETURN_IF_ERROR(Keep(id, Array::Allocate(node.dtype(), shape)));
    return Compute(id, operands, values_[id][0]);
  }

  absl::StatusOr<Array> View(const Node& node, Array array, const Sizes& shape) const {
    if (node.op == Op::kBroadcastTo) return array.BroadcastTo(shape);
    if (node.op == Op::kTranspose) return array.Transpose(node.attributes.Ints("perm"));
    if (node.op == Op::kSlice) {
      ABSL_ASSIGN_OR_RETURN(const Sizes begin, Resolve(node.attributes.Dims("begin"), sizes_));
      const Sizes step = node.attributes.Ints("step");
      for (size_t i = 0; i < shape.size(); ++i) array = array.Slice(i, begin[i], shape[i], step[i]);
      return array;
    }
    if (std::optional<Array> reshaped = array.Reshape(shape)) return *std::move(reshaped);
    ABSL_ASSIGN_OR_RETURN(const Array dense, Array::Allocate(array.dtype, array.shape));
    ABSL_RETURN_IF_ERROR(Copy(array, dense));
    return *dense.Reshape(shape);
  }

  absl::Status Compute(NodeId id, Arrays x, const Array& result) const {
    const Node& node = graph_[id];
    if (IsElementwise(node.op)) return Elementwise(node.op, facts_[id].reaches_sum, x, result);
    if (IsReduction(node.op)) return Reduce(node, x[0], result);
    if (IsPooling(node.op)) {
      ABSL_ASSIGN_OR_RETURN(const Sizes head, Resolve(node.attributes.Dims("head"), sizes_));
      return Pool(node, head, x, result);
    }
    // clang-format off
    switch (node.op) {
      case Op::kIota: return Iota(node.attributes.Int("axis"), result);
      case Op::kDimValue: return StoreSize(node.attributes.Dims("value"), result);
      case Op::kConcat: return Concat(node.attributes.Int("axis"), x, result);
      case Op::kGather: return Gather(node, x[0], x[1], result);
      case Op::kScatter: return Scatter(node, x, result);
      case Op::kCumSum: return CumSum(node, x[0], result);
      case Op::kMatMul: return MatMul(node, x[0], x[1], result);
      case Op::kConv2D: return Conv2D(node, x[0], x[1], result);
      case Op::kConv2DBackpropInput: return InputGradient(node, x[0], x[1], result);
      case Op::kConv2DBackpropFilter: return FilterGradient(node, x[0], x[1], result);
      case Op::kPlaceholder: return absl::OkStatus();
      default: return absl::InternalError("it is not a primitive");
    }
    // clang-format on
  }

  absl::Status StoreSize(const Shape& size, const Array& result) const {
    ABSL_ASSIGN_OR_RETURN(const Sizes value, Resolve(size, sizes_));
    result.storage->values.SetInteger(0, value[0]);
    return absl::OkStatus();
  }

  // Outside a kernel body the planner may end a kernel at any node, which rounds a half value.
  // A library that works in a half type rounds its result anywhere.
  absl::Status AllowForCut(NodeId id) const {
    const Node& node = graph_[id];
    if ((is_body_ && !IsLibraryCall(node.op)) || facts_[id].last_use == kNoNode ||
        !GainsPrecision(node.op) || !IsHalf(node.dtype())) {
      return absl::OkStatus();
    }
    const Format& format = Format::Of(node.dtype());
    return MapEach(values_[id][0], values_[id],
                   [&](Element x, Element) { return MaybeRounded(format, x); });
  }

  const Graph& graph_;
  const SymbolSizes& sizes_;
  const bool is_body_;
  // One array for a tensor, and several for a kernel's tuple.
  std::vector<std::vector<Array>> values_;
  std::vector<Facts> facts_;
};

}  // namespace
}  // namespace reference

absl::StatusOr<Reference> Evaluate(const Graph& graph, absl::Span<const Tensor> inputs) {
  using reference::Array;
  ABSL_ASSIGN_OR_RETURN(const SymbolSizes sizes, BindSymbols(graph, inputs));
  ABSL_ASSIGN_OR_RETURN(const Graph expanded, ExpandComposites(graph));
  Reference result;
  std::vector<Array> arrays;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    arrays.push_back(Array::Of(inputs[id]));
    result.inputs.push_back({.name = graph[id].name, .value = inputs[id], .is_result = false});
  }
  ABSL_ASSIGN_OR_RETURN(arrays, reference::Evaluator(expanded, sizes, false).Run(arrays));
  auto next = arrays.begin();
  const auto take = [&](const std::string& name) {
    const reference::Storage& storage = *next++->storage;
    return Reference::Result{name, storage.values, storage.bounds};
  };
  for (const Graph::Output& output : graph.outputs) result.outputs.push_back(take(output.name));
  for (const auto& [input, value] : expanded.updates)
    result.inputs[input] = take(graph[input].name);
  return result;
}

}  // namespace kiln
