#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/reference/operations.h"

namespace kiln::reference {
namespace {

Element Choose(bool is_real, Element condition, Element if_true, Element if_false) {
  Element chosen = condition.integer ? if_true : if_false;
  if (condition.exact()) return chosen;
  const Element other = condition.integer ? if_false : if_true;
  if (!is_real)
    return Integer(chosen.integer,
                   chosen.exact() && other.exact() && chosen.integer == other.integer);
  if (other.undecided()) return Real(chosen.real, kUndecided);
  chosen.Admit(other.lowest());
  chosen.Admit(other.highest());
  return chosen;
}

absl::Status OnRealsAndIntegers(Op op, bool contractible, Arrays operands, const Array& result) {
  const DType from = operands.back().dtype, to = result.dtype;
  if (op == Op::kSelect) {
    return Map(result, operands, [&](Element(*x)[kChunk], int64_t count) {
      for (int64_t i = 0; i < count; ++i) x[0][i] = Choose(IsFloat(to), x[0][i], x[1][i], x[2][i]);
    });
  }
  if (op == Op::kCast) {
    return MapEach(result, operands, [&](Element x, Element) { return Convert(from, to, x); });
  }
  if (!IsFloat(from)) {
    return MapEach(result, operands,
                   [&](Element x, Element y) { return ComputeInteger(op, from, x, y); });
  }
  if (IsComparison(op)) {
    return MapEach(result, operands, [&](Element x, Element y) { return CompareReals(op, x, y); });
  }
  const Arithmetic arithmetic{Format::OfArithmetic(from), contractible};
  const RealFunction function = RealFunctionOf(op);
  return MapEach(result, operands,
                 [&](Element x, Element y) { return function(arithmetic, x, y); });
}

// Complex arithmetic follows the schoolbook formulas in float64, where no product overflows.
struct Double {
  Element element;
};

Double Apply(Op op, Double x, Double y) {
  return {RealFunctionOf(op)({Format::Of(DType::kFloat64), true}, x.element, y.element)};
}
Double operator+(Double x, Double y) { return Apply(Op::kAdd, x, y); }
Double operator-(Double x, Double y) { return Apply(Op::kSub, x, y); }
Double operator*(Double x, Double y) { return Apply(Op::kMul, x, y); }
Double operator/(Double x, Double y) { return Apply(Op::kDiv, x, y); }

Element Narrow(Double x) { return Convert(DType::kFloat64, DType::kFloat32, x.element); }

// One part of the result of an op on a + bi and c + di.
Element MixParts(Op op, bool imaginary, Double a, Double b, Double c, Double d) {
  switch (op) {
    case Op::kMul:
      return Narrow(imaginary ? a * d + b * c : a * c - b * d);
    case Op::kDiv:
      return Narrow((imaginary ? b * c - a * d : a * c + b * d) / (c * c + d * d));
    case Op::kAbs:
      return Narrow(Apply(Op::kSqrt, a * a + b * b, a));
    case Op::kCast:
      return MixParts(Op::kNotEqual, false, a, b, {Real(0)}, {Real(0)});
    default:
      return ComputeInteger(op == Op::kEqual ? Op::kLogicalAnd : Op::kLogicalOr, DType::kBool,
                            CompareReals(op, a.element, c.element),
                            CompareReals(op, b.element, d.element));
  }
}

absl::Status ComplexPart(Op op, int part, Arrays operands, const Array& result) {
  const Array &first = operands.front(), &last = operands.back();
  if (op == Op::kComplex) return Copy(operands[part], result);
  if (op == Op::kCReal || op == Op::kCImag) return Copy(first.Part(op == Op::kCImag), result);
  if (op == Op::kCast && part >= first.parts()) return absl::OkStatus();

  if (op == Op::kMul || op == Op::kDiv || op == Op::kAbs || (result.dtype == DType::kBool)) {
    return Map(result, {first.Part(0), first.Part(1), last.Part(0), last.Part(1)},
               [&](Element(*x)[kChunk], int64_t count) {
                 for (int64_t i = 0; i < count; ++i) {
                   x[0][i] = MixParts(op, part == 1, {x[0][i]}, {x[1][i]}, {x[2][i]}, {x[3][i]});
                 }
               });
  }
  std::vector<Array> parts;
  for (const Array& operand : operands) parts.push_back(operand.Part(part));
  return OnRealsAndIntegers(op, false, parts, result);
}

}  // namespace

absl::Status Elementwise(Op op, bool contractible, Arrays operands, const Array& result) {
  if (result.parts() == 1 && operands.back().parts() == 1) {
    return OnRealsAndIntegers(op, contractible, operands, result);
  }
  for (int part = 0; part < result.parts(); ++part) {
    ABSL_RETURN_IF_ERROR(ComplexPart(op, part, operands, result.Part(part)));
  }
  return absl::OkStatus();
}

}  // namespace kiln::reference
