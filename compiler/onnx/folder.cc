#include "compiler/onnx/folder.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "compiler/frontend/sizes.h"
#include "compiler/reference/evaluate.h"

namespace kiln::onnx_import {
namespace {

// Enough for the pads of the highest rank.
constexpr int64_t kMaxElements = 2 * int64_t{kMaxRank};

bool IsSmall(const Type& type) {
  // An empty tensor's other sizes count too, as the evaluator loops over them.
  Dim cells = 1;
  for (const Dim& size : type.tensor.shape) cells = size == 0 ? cells : cells * size;
  return type.is_tensor() && cells.is_constant() && cells.constant() <= kMaxElements;
}

bool IsMovement(Op op) { return IsView(op) || op == Op::kConcat || op == Op::kGather; }

// Nothing if the op fails, as a Gather out of range does: that is the launch's error to report.
std::optional<Tensor> Compute(const Node& node, const std::vector<Tensor>& operands) {
  Builder b;
  std::vector<Value> constants;
  for (const Tensor& operand : operands) constants.push_back(b.Constant(operand));
  b.Output(b.Add(node.op, constants, node.attributes));
  const absl::StatusOr<Graph> graph = std::move(b).Finish();
  if (!graph.ok()) return std::nullopt;
  const absl::StatusOr<Reference> result = Evaluate(*graph, {});
  if (!result.ok()) return std::nullopt;
  return result->outputs[0].value;
}

}  // namespace

void Folder::CatchUp() {
  for (const NodeId end = b_.graph().size(); next_ < end && b_.status().ok(); ++next_) Fold(next_);
  // Fold has dealt with the expansions that it added.
  next_ = b_.graph().size();
}

void Folder::Fold(NodeId id) {
  const Node& node = b_.graph()[id];
  if (node.op == Op::kTupleGetItem) {
    const auto tuple = tuples_.find(node.operands[0]);
    if (tuple != tuples_.end()) {
      Equate(id, b_.graph()[tuple->second].operands[node.attributes.Int("index")]);
    }
    return;
  }
  if (!std::ranges::all_of(node.operands, [&](NodeId operand) { return IsKnown(operand); })) return;
  if (node.op != Op::kComposite) return FoldPrimitive(id, node);
  if (!node.type.is_tuple() && !IsSmall(node.type)) return;

  std::vector<Value> operands;
  for (const NodeId operand : node.operands) operands.push_back({&b_, operand});
  const NodeId first = b_.graph().size();
  const Value result = b_.Expand(node, operands);
  if (!result.ok()) return;
  for (NodeId primitive = first; primitive < b_.graph().size(); ++primitive) Fold(primitive);
  if (result.node().op == Op::kMakeTuple) tuples_[id] = result.id;
  Equate(id, result.id);
}

void Folder::FoldPrimitive(NodeId id, const Node& node) {
  if (!IsSmall(node.type)) return;
  if (node.op == Op::kDimValue) return Learn(id, {node.attributes.Dims("value")});
  if (node.op == Op::kConstant) return void(literals_.emplace(id, *node.literal));
  const bool computes = IsElementwise(node.op) || IsReduction(node.op) || node.op == Op::kIota;
  if (!computes && !IsMovement(node.op)) return;

  std::vector<Tensor> literals;
  for (const NodeId operand : node.operands) {
    if (literals_.contains(operand)) literals.push_back(literals_.at(operand));
  }
  if (literals.size() == node.operands.size()) {
    if (std::optional<Tensor> result = Compute(node, literals)) literals_[id] = *std::move(result);
  } else if (!computes) {
    if (std::optional<Formula> result = Move(node)) Learn(id, *std::move(result));
  } else {
    std::vector<Formula> operands;
    for (const NodeId operand : node.operands) {
      std::optional<Formula> formula = FormulaOf(operand);
      if (!formula) return;
      operands.push_back(*std::move(formula));
    }
    if (std::optional<Formula> result = Apply(node, operands)) Learn(id, *std::move(result));
  }
}

// Numbers the operands' elements, and lets the evaluator move the numbers.
std::optional<Formula> Folder::Move(const Node& node) const {
  if (node.op == Op::kReshape) return FormulaOf(node.operands[0]);
  Formula pool;
  std::vector<Tensor> operands;
  for (const NodeId operand : node.operands) {
    if (node.op == Op::kGather && !operands.empty()) {
      if (!literals_.contains(operand)) return std::nullopt;
      operands.push_back(literals_.at(operand));
      continue;
    }
    const std::optional<Formula> formula = FormulaOf(operand);
    if (!formula || (!operands.empty() && formula->divisor != pool.divisor)) return std::nullopt;
    const absl::StatusOr<Tensor> places =
        Tensor::Allocate({DType::kInt64, b_.graph()[operand].shape()});
    if (!places.ok()) return std::nullopt;
    std::iota(places->As<int64_t>().begin(), places->As<int64_t>().end(),
              std::ssize(pool.elements));
    operands.push_back(*places);
    pool.divisor = formula->divisor;
    pool.elements.insert(pool.elements.end(), formula->elements.begin(), formula->elements.end());
  }
  const std::optional<Tensor> moved = Compute(node, operands);
  if (!moved) return std::nullopt;
  Formula result = {.divisor = pool.divisor};
  for (const int64_t place : moved->As<int64_t>()) result.elements.push_back(pool.elements[place]);
  return result;
}

void Folder::Learn(NodeId id, Formula formula) {
  if (!std::ranges::all_of(formula.elements, &Dim::is_valid)) return;
  const TensorType& type = b_.graph()[id].type.tensor;
  if (!std::ranges::all_of(formula.elements, &Dim::is_constant) || formula.divisor != 1) {
    if (type.dtype == DType::kInt32) {
      // A formula does not wrap.
      for (const Dim& size : formula.elements) {
        if (!size.is_constant()) b_.RequireAtMost(Max(size, 0 - size), INT32_MAX);
      }
    }
    formulas_[id] = std::move(formula);
  } else if (const absl::StatusOr<Tensor> literal = Tensor::Allocate(type); literal.ok()) {
    for (int64_t i = 0; i < literal->elements(); ++i) {
      literal->SetInteger(i, formula.elements[i].constant());
    }
    literals_[id] = *literal;
  }
}

void Folder::Equate(NodeId id, NodeId source) {
  if (literals_.contains(source)) literals_.emplace(id, Tensor(literals_.at(source)));
  if (formulas_.contains(source)) formulas_.emplace(id, Formula(formulas_.at(source)));
}

bool Folder::IsKnown(NodeId id) const { return literals_.contains(id) || formulas_.contains(id); }

std::optional<Formula> Folder::FormulaOf(NodeId id) const {
  if (const auto formula = formulas_.find(id); formula != formulas_.end()) return formula->second;
  const Tensor* literal = Literal({&b_, id});
  return literal != nullptr ? ToFormula(*literal) : std::nullopt;
}

Value Folder::Simplest(Value value) {
  if (!value.ok() || value.node().op == Op::kConstant || value.node().op == Op::kDimValue ||
      IsFloat(value.dtype())) {
    return value;
  }
  if (const Tensor* literal = Literal(value)) return b_.Constant(*literal);
  const auto formula = formulas_.find(value.id);
  if (formula == formulas_.end() || formula->second.elements.size() != 1) return value;
  const TensorType type = value.node().type.tensor;
  return Reshape(Cast(SizeScalar(b_, formula->second.elements[0]), type.dtype), type.shape);
}

const Tensor* Folder::Literal(Value value) const {
  if (value.node().op == Op::kConstant) return value.node().literal.get();
  const auto literal = literals_.find(value.id);
  return literal != literals_.end() ? &literal->second : nullptr;
}

std::optional<std::vector<Dim>> Folder::Sizes(Value value) const {
  std::optional<Formula> formula = FormulaOf(value.id);
  if (!formula || formula->divisor != 1) return std::nullopt;
  return std::move(formula->elements);
}

}  // namespace kiln::onnx_import
