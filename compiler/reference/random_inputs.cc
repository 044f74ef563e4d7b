// A backward sweep finds what each input's users need of its values.

#include "compiler/reference/random_inputs.h"

#include <cmath>
#include <utility>

#include "absl/status/status_macros.h"
#include "compiler/ir/rewrite.h"
#include "compiler/reference/array.h"

namespace kiln {
namespace {

using reference::Element;

struct Needs {
  static constexpr int64_t kNoIndex = std::numeric_limits<int64_t>::max();

  void Merge(const Needs& other) {
    positive |= other.positive;
    index_end = std::min(index_end, other.index_end);
    reaches_float16 |= other.reaches_float16;
    is_magnified |= other.is_magnified;
    terms = std::max(terms, other.terms);
  }

  bool positive = false;
  // The values select among this many positions.
  int64_t index_end = kNoIndex;
  bool reaches_float16 = false;
  // The values are multiplied by a constant near the largest float32.
  bool is_magnified = false;
  // The longest sum that they enter on their way to a float16.
  int64_t terms = 1;
};

class NeedsFinder {
 public:
  NeedsFinder(const Graph& graph, const SymbolSizes& sizes)
      : graph_(graph), sizes_(sizes), needs_(graph.size()) {}

  // `results` are the needs of the first outputs.
  std::vector<Needs> Run(absl::Span<const Needs> results) && {
    for (size_t i = 0; i < results.size(); ++i) needs_[graph_.outputs[i].value].Merge(results[i]);
    for (NodeId id = graph_.size() - 1; id >= graph_.input_count; --id) Visit(id);
    needs_.resize(graph_.input_count);
    return std::move(needs_);
  }

 private:
  void Visit(NodeId id) {
    const Node& node = graph_[id];
    if (node.op == Op::kTupleGetItem) {
      std::vector<Needs>& results = tuples_[node.operands[0]];
      results.resize(graph_[node.operands[0]].type.elements->size());
      return results[node.attributes.Int("index")].Merge(needs_[id]);
    }
    const std::vector<Needs> inner =
        node.body ? NeedsFinder(*node.body, sizes_).Run(tuples_[id]) : std::vector<Needs>();
    for (size_t i = 0; i < node.operands.size(); ++i) {
      needs_[node.operands[i]].Merge(node.body ? inner[i] : OfOperand(node, i, needs_[id]));
    }
  }

  Needs OfOperand(const Node& node, int position, Needs needs) const {
    needs.reaches_float16 |= node.dtype() == DType::kFloat16;
    if (needs.reaches_float16 && node.op == Op::kReduceSum) {
      const int64_t terms = Size(
          FloorDiv(graph_[node.operands[0]].type.tensor.elements(), node.type.tensor.elements()));
      needs.terms = std::max(needs.terms, terms);
    }
    needs.is_magnified |= node.op == Op::kMul && IsHuge(graph_[node.operands[1 - position]]);
    needs.positive = MustBePositive(node, position, needs.positive);
    if ((node.op == Op::kGather || node.op == Op::kScatter) && position == 1) {
      return {.index_end = Size(graph_[node.operands[0]].shape()[node.attributes.Int("axis")])};
    }
    if (node.op == Op::kEqual) {
      const Node& other = graph_[node.operands[1 - position]];
      if (other.op == Op::kIota)
        return {.index_end = Size(other.shape()[other.attributes.Int("axis")])};
    }
    if (node.dtype() == DType::kBool) needs.index_end = Needs::kNoIndex;
    return needs;
  }

  static bool IsHuge(const Node& node) {
    return node.op == Op::kConstant && IsFloat(node.dtype()) && node.literal->elements() == 1 &&
           std::abs(node.literal->GetReal(0)) > 1e37;
  }

  static bool MustBePositive(const Node& node, int position, bool result_must) {
    switch (node.op) {
      case Op::kLog:
      case Op::kLog1p:
      case Op::kSqrt:
      case Op::kRsqrt:
        return true;
      case Op::kPow:
        return position == 0 || IsInteger(node.dtype());
      case Op::kDiv:
      case Op::kFloorDiv:
      case Op::kMod:
      case Op::kFloorMod:
        return position == 1 || result_must;
      case Op::kMul:
        return result_must && node.operands[0] != node.operands[1];
      case Op::kAbs:
      case Op::kExp:
      case Op::kSigmoid:
        return false;
      default:
        return result_must && node.dtype() != DType::kBool;
    }
  }

  int64_t Size(const Dim& dim) const {
    return Resolve({dim}, sizes_).value_or(std::vector<int64_t>{1})[0];
  }

  const Graph& graph_;
  const SymbolSizes& sizes_;
  std::vector<Needs> needs_;
  absl::flat_hash_map<NodeId, std::vector<Needs>> tuples_;
};

// SplitMix64, as a number from 0 up to 1.
double NextUniform(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<int64_t>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

// From the first number up to the second. Integers are rounded down.
std::pair<double, double> RangeOf(DType dtype, const Needs& needs) {
  if (dtype == DType::kBool) return {0, 2};
  if (needs.index_end != Needs::kNoIndex) {
    // Every type holds the numbers below this exactly.
    const double end = ByteSize(dtype) == 1 || IsHalf(dtype) ? 128
                       : ByteSize(dtype) == 2                ? 0x1p15
                                                             : 0x1p24;
    return {0, std::min<double>(needs.index_end, end)};
  }
  // Such an input is typically a mask, which is then scaled to near the largest float.
  if (IsInteger(dtype) && (needs.reaches_float16 || needs.is_magnified) && !needs.positive)
    return {0, 2};
  if (IsInteger(dtype)) return {needs.positive ? 1 : IsSigned(dtype) ? -8 : 0, 9};
  const double scale = std::clamp(16384.0 / needs.terms, 0x1p-10, 1.0);
  // Positive values stay below 1, since 1 - beta is a common divisor.
  return needs.positive ? std::pair(0.125 * scale, 0.875 * scale) : std::pair(-scale, scale);
}

absl::Status Fill(const reference::Array& array, const Needs& needs, uint64_t& state) {
  const auto [low, high] = RangeOf(array.dtype, needs);
  const reference::Format& format = reference::Format::Of(array.dtype);
  const bool is_index = needs.index_end != Needs::kNoIndex;
  return Map(array, {}, [&](Element(*x)[reference::kChunk], int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const double value = low + (high - low) * NextUniform(state);
      x[0][i] = IsFloat(array.dtype)
                    ? reference::Real(format.Round(is_index ? std::floor(value) : value))
                    : reference::Integer(std::floor(value));
    }
  });
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> RandomInputs(const Graph& graph, uint64_t seed,
                                                 SymbolSizes sizes) {
  ABSL_ASSIGN_OR_RETURN(sizes, ChooseSymbolSizes(graph, seed, std::move(sizes)));
  ABSL_ASSIGN_OR_RETURN(const Graph expanded, ExpandComposites(graph));
  const std::vector<Needs> needs = NeedsFinder(expanded, sizes).Run({});
  std::vector<Tensor> inputs;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    ABSL_ASSIGN_OR_RETURN(const reference::Sizes shape, Resolve(graph[id].shape(), sizes));
    ABSL_ASSIGN_OR_RETURN(const auto array,
                          reference::Array::Allocate(graph[id].dtype(), shape, /*rounded=*/true));
    for (int part = 0; part < array.parts(); ++part)
      ABSL_RETURN_IF_ERROR(Fill(array.Part(part), needs[id], seed));
    inputs.push_back(array.storage->values);
  }
  return inputs;
}

}  // namespace kiln
