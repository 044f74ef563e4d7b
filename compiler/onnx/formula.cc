#include "compiler/onnx/formula.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace kiln::onnx_import {
namespace {

constexpr int64_t kMaxDivisor = 1 << 10;
// float32 has every integer up to here.
constexpr double kMaxExactFloat = 1 << 24;

bool HoldsSizes(DType dtype) {
  using enum DType;
  return dtype == kBool || dtype == kInt32 || dtype == kInt64 || dtype == kFloat32 ||
         dtype == kFloat64;
}

// With min and max, comparisons are sizes too, and become numbers where their outcome is provable.
Dim IsLess(const Dim& a, const Dim& b) { return Min(Max(b - a, 0), 1); }
Dim Differs(const Dim& a, const Dim& b) { return Min(Max(a - b, b - a), 1); }

// For b > 0.
Dim TruncDiv(const Dim& a, const Dim& b) {
  return FloorDiv(Max(a, 0), b) - FloorDiv(Max(0 - a, 0), b);
}

// Of operands that are scaled by one divisor.
std::optional<Dim> Combine(Op op, const Dim& a, const Dim& b) {
  const bool divides = b != 0 && b.IsProvablyNonNegative();
  // clang-format off
  switch (op) {
    case Op::kAdd: case Op::kReduceSum: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: case Op::kReduceProd: return a * b;
    case Op::kMaximum: case Op::kReduceMax: case Op::kLogicalOr: return Max(a, b);
    case Op::kMinimum: case Op::kReduceMin: case Op::kLogicalAnd: return Min(a, b);
    case Op::kEqual: return 1 - Differs(a, b);
    case Op::kNotEqual: return Differs(a, b);
    case Op::kLess: return IsLess(a, b);
    case Op::kGreater: return IsLess(b, a);
    case Op::kLessEqual: return 1 - IsLess(b, a);
    case Op::kGreaterEqual: return 1 - IsLess(a, b);
    case Op::kDiv: if (divides) return TruncDiv(a, b); break;
    case Op::kFloorDiv: if (divides) return FloorDiv(a, b); break;
    case Op::kMod: if (divides) return (a - TruncDiv(a, b) * b) * Min(b, 1); break;
    case Op::kFloorMod: if (divides) return (a - FloorDiv(a, b) * b) * Min(b, 1); break;
    case Op::kPow: if (b == 2) return a * a; break;
    default: break;
  }
  // clang-format on
  return std::nullopt;
}

std::optional<Formula> Unary(const Node& node, Formula x) {
  const bool rounds = node.op == Op::kFloor || node.op == Op::kCeil ||
                      (node.op == Op::kCast && !IsFloat(node.dtype()));
  for (Dim& a : x.elements) {
    // clang-format off
    switch (node.op) {
      case Op::kNeg: a = 0 - a; break;
      case Op::kAbs: a = Max(a, 0 - a); break;
      case Op::kLogicalNot: a = 1 - a; break;
      case Op::kFloor: a = FloorDiv(a, x.divisor); break;
      case Op::kCeil: a = CeilDiv(a, x.divisor); break;
      case Op::kCast:
        if (node.dtype() == DType::kBool) a = Differs(a, 0);
        else if (rounds && x.divisor != 1) a = TruncDiv(a, x.divisor);
        break;
      default: return std::nullopt;
    }
    // clang-format on
  }
  if (rounds) x.divisor = 1;
  return x;
}

std::optional<Formula> Reduction(const Node& node, const Formula& x) {
  if (node.type.tensor.elements() != 1 || x.elements.empty() || x.divisor != 1) return std::nullopt;
  std::optional<Dim> total = x.elements[0];
  for (size_t i = 1; total && i < x.elements.size(); ++i)
    total = Combine(node.op, *total, x.elements[i]);
  if (!total) return std::nullopt;
  return Formula{{*total}};
}

const Dim& At(const Formula& x, size_t i) { return x.elements[x.elements.size() == 1 ? 0 : i]; }

std::optional<Formula> Binary(const Node& node, const Formula& x, const Formula& y, size_t count) {
  // Other fractions have been rounded, so that arithmetic on them is not exact.
  const auto common = static_cast<uint64_t>(x.divisor * y.divisor);
  if (!std::has_single_bit(common) || common > kMaxDivisor) return std::nullopt;
  Formula result = {.divisor = IsComparison(node.op) ? 1 : x.divisor * y.divisor};
  if (IsFloat(node.dtype()) && node.op == Op::kDiv) {
    const Dim divisor = y.elements.size() == 1 ? y.elements[0] * x.divisor : 0;
    if (!divisor.is_constant() || divisor.constant() < 1 || divisor.constant() > kMaxExactFloat) {
      return std::nullopt;
    }
    for (const Dim& a : x.elements) result.elements.push_back(a * y.divisor);
    result.divisor = divisor.constant();
    return result;
  }
  if (common != 1 && (node.op == Op::kPow || node.op == Op::kFloorDiv)) return std::nullopt;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Dim> element =
        node.op == Op::kMul ? At(x, i) * At(y, i)
                            : Combine(node.op, At(x, i) * y.divisor, At(y, i) * x.divisor);
    if (!element) return std::nullopt;
    result.elements.push_back(*element);
  }
  return result;
}

std::optional<Formula> Selection(const std::vector<Formula>& x, size_t count) {
  if (x[1].divisor != x[2].divisor) return std::nullopt;
  Formula result = {.divisor = x[1].divisor};
  for (size_t i = 0; i < count; ++i) {
    const Dim &condition = At(x[0], i), &a = At(x[1], i), &b = At(x[2], i);
    result.elements.push_back(condition == 1 ? a : condition == 0 ? b : b + condition * (a - b));
  }
  return result;
}

}  // namespace

std::optional<Formula> ToFormula(const Tensor& tensor) {
  if (tensor.dtype() == DType::kComplex64) return std::nullopt;
  Formula formula;
  for (int64_t i = 0; IsFloat(tensor.dtype()) && i < tensor.elements(); ++i) {
    const double value = tensor.GetReal(i);
    if (!(std::abs(value) <= kMaxExactFloat)) return std::nullopt;
    while (std::fmod(value * formula.divisor, 1) != 0) {
      if ((formula.divisor *= 2) > kMaxDivisor) return std::nullopt;
    }
  }
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    formula.elements.push_back(IsFloat(tensor.dtype())
                                   ? static_cast<int64_t>(tensor.GetReal(i) * formula.divisor)
                                   : tensor.GetInteger(i));
  }
  return formula;
}

std::optional<Formula> Apply(const Node& node, const std::vector<Formula>& operands) {
  if (!HoldsSizes(node.dtype())) return std::nullopt;
  if (IsReduction(node.op)) return Reduction(node, operands[0]);
  if (operands.size() == 1) return Unary(node, operands[0]);
  const size_t count = node.type.tensor.elements().constant();
  for (const Formula& operand : operands) {
    if (operand.elements.size() != 1 && operand.elements.size() != count) return std::nullopt;
  }
  return node.op == Op::kSelect ? Selection(operands, count)
                                : Binary(node, operands[0], operands[1], count);
}

}  // namespace kiln::onnx_import
