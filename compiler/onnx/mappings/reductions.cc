// Ops that reduce or scan along axes.

#include <algorithm>
#include <numeric>
#include <string>

#include "compiler/onnx/mappings/mapping.h"

namespace kiln::onnx_import {
namespace {

std::vector<int64_t> AxesFrom(int first, int rank) {
  std::vector<int64_t> axes(std::max(rank - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value WithAxis(Value x, int axis) { return x.builder->Add("ExpandDims", {x}, {{"axis", axis}}); }

Mapping Reduction(std::string_view op) {
  return {op, {1, 2}, [=](Call& call) -> absl::StatusOr<Value> {
            ABSL_ASSIGN_OR_RETURN(const auto given, call.Numbers("axes", 1));
            const std::vector<int64_t> axes = given.value_or(std::vector<int64_t>());
            const bool keep_dims = call.Flag("keepdims", true);
            if (call.Flag("noop_with_empty_axes") && axes.empty()) {
              // Each element is reduced on its own, so that ReduceL1 still takes magnitudes.
              return call.Add(op, {WithAxis(call[0], -1)}, {{"axis", -1}});
            }
            return call.Add(op, {call[0]},
                            {{"axis", IntsAttribute(axes)}, {"keep_dims", keep_dims}});
          }};
}

Mapping GlobalPool(std::string_view op, std::string_view reduction) {
  return {op, 1, [=](Call& call) {
            if (call[0].rank() <= 2) return call[0];
            return call.Add(
                reduction, {call[0]},
                {{"axis", IntsAttribute(AxesFrom(2, call[0].rank()))}, {"keep_dims", true}});
          }};
}

Mapping ArgExtreme(std::string_view op, std::string_view first, std::string_view last) {
  return {op, 1, [=](Call& call) -> absl::StatusOr<Value> {
            ABSL_ASSIGN_OR_RETURN(const int axis,
                                  ops::NormalAxis(call.Int("axis", 0), call[0].rank()));
            const Value found = call.Add(call.Flag("select_last_index") ? last : first, {call[0]},
                                         {{"axis", axis}, {"output_type", "int64"}});
            return call.Flag("keepdims", true) ? WithAxis(found, axis) : found;
          }};
}

// Before opset 13, the softmax family takes all axes from the given one on as one.
absl::StatusOr<std::vector<int64_t>> SoftmaxAxes(Call& call) {
  const bool flattens = call.opset() < 13;
  const int rank = call[0].rank();
  const int64_t given = call.Int("axis", flattens && rank > 1 ? 1 : -1);
  ABSL_ASSIGN_OR_RETURN(const int axis, ops::NormalAxis(given, rank));
  return AxesFrom(axis, flattens ? rank : axis + 1);
}

Mapping Softmax(std::string_view op, std::string_view name) {
  return {op, 1, [=](Call& call) -> absl::StatusOr<Value> {
            ABSL_ASSIGN_OR_RETURN(const auto axes, SoftmaxAxes(call));
            return call.Add(name, {call[0]}, {{"axis", IntsAttribute(axes)}});
          }};
}

// Tools that inline functions spell LogSoftmax with log(sum(exp(x - max(x)))). That cannot
// overflow, so ReduceLogSumExp changes only its accuracy, to that of the op that was inlined.
Value Log(Call& call) {
  const Graph& graph = call.builder().graph();
  const auto under = [&](NodeId id, Op op, int operand) {
    return id != kNoNode && graph[id].op == op ? graph[id].operands[operand] : kNoNode;
  };
  const NodeId shifted = under(under(call[0].id, Op::kReduceSum, 0), Op::kExp, 0);
  const NodeId x = under(shifted, Op::kSub, 0), peak = under(shifted, Op::kSub, 1);
  if (x == kNoNode || under(peak, Op::kReduceMax, 0) != x) return call.Add("Log", {call[0]});
  Attributes attributes = call[0].node().attributes;
  attributes.Erase("skip_mode");
  const bool same_axes = attributes == graph[peak].attributes && attributes.Bool("keep_dims");
  return same_axes ? call.Add("ReduceLogSumExp", {Value{&call.builder(), shifted}}, attributes)
                   : call.Add("Log", {call[0]});
}

absl::StatusOr<Value> Hardmax(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto axes, SoftmaxAxes(call));
  const int64_t axis = axes[0];
  const Value x =
      call.Add("FlattenExt", {call[0]}, {{"start_dim", axis}, {"end_dim", axes.back()}});
  if (!x.ok()) return x;
  Builder& b = call.builder();
  const Value first = call.Add("Argmax", {x}, {{"axis", axis}, {"output_type", "int64"}});
  return Reshape(call.Add("OneHot", {first, b.Scalar(x.dtype(), 1), b.Scalar(x.dtype(), 0)},
                          {{"depth", Shape{x.shape()[axis]}}, {"axis", axis}}),
                 call[0].shape());
}

absl::StatusOr<Value> CumSum(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Dim axis, call.Size(1));
  return call.Add("CumSum", {call[0]},
                  {{"axis", Shape{axis}},
                   {"exclusive", call.Flag("exclusive")},
                   {"reverse", call.Flag("reverse")}});
}

Value Loss(Call& call, Value log_probabilities) {
  std::vector<Value> operands = call.inputs();
  operands[0] = log_probabilities;
  Attributes attributes = {{"reduction", call.Text("reduction", "mean")}};
  if (const auto ignored = call.Find<int64_t>("ignore_index"))
    attributes.Set("ignore_index", *ignored);
  return call.Add("NegativeLogLikelihood", operands, attributes);
}

Value SoftmaxCrossEntropyLoss(Call& call) {
  const Value log_probabilities = call.Add("PreciseLogSoftmax", {call[0]}, {{"axis", 1}});
  return call.Add("MakeTuple", {Loss(call, log_probabilities), log_probabilities});
}

}  // namespace

std::vector<Mapping> ReductionMappings() {
  return {
      Reduction("ReduceL1"),
      Reduction("ReduceL2"),
      Reduction("ReduceLogSum"),
      Reduction("ReduceLogSumExp"),
      Reduction("ReduceMax"),
      Reduction("ReduceMean"),
      Reduction("ReduceMin"),
      Reduction("ReduceProd"),
      Reduction("ReduceSum"),
      Reduction("ReduceSumSquare"),
      GlobalPool("GlobalAveragePool", "ReduceMean"),
      GlobalPool("GlobalMaxPool", "ReduceMax"),
      ArgExtreme("ArgMax", "Argmax", "LastArgmax"),
      ArgExtreme("ArgMin", "Argmin", "LastArgmin"),
      Softmax("Softmax", "Softmax"),
      Softmax("LogSoftmax", "PreciseLogSoftmax"),
      {"Log", 1, Log},
      {"Hardmax", 1, Hardmax},
      {"CumSum", 2, CumSum},
      {"NegativeLogLikelihoodLoss", {2, 3}, [](Call& call) { return Loss(call, call[0]); }},
      {"SoftmaxCrossEntropyLoss", {2, 3}, SoftmaxCrossEntropyLoss},
  };
}

}  // namespace kiln::onnx_import
