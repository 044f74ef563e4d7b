#ifndef KILN_COMPILER_IR_OPS_FORMULAS_H_
#define KILN_COMPILER_IR_OPS_FORMULAS_H_

// Notation that lets an expansion read like its formula.

#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::ops {

using Axes = std::vector<int64_t>;

// A value, or a number that takes the element type of the value beside it.
class Term {
 public:
  Term(Value value) : term_(value) {}
  Term(double number) : term_(number) {}

  Value Beside(Value other) const;

 private:
  std::variant<Value, double> term_;
};

Value Apply(Op op, Value x);
Value Apply(Op op, Value x, Term y);

inline Value Abs(Value x) { return Apply(Op::kAbs, x); }
inline Value Sqrt(Value x) { return Apply(Op::kSqrt, x); }
inline Value Rsqrt(Value x) { return Apply(Op::kRsqrt, x); }
inline Value Exp(Value x) { return Apply(Op::kExp, x); }
inline Value Log(Value x) { return Apply(Op::kLog, x); }
inline Value Log1p(Value x) { return Apply(Op::kLog1p, x); }
inline Value Sigmoid(Value x) { return Apply(Op::kSigmoid, x); }
inline Value Atan(Value x) { return Apply(Op::kAtan, x); }
inline Value Maximum(Value x, Term y) { return Apply(Op::kMaximum, x, y); }
inline Value Minimum(Value x, Term y) { return Apply(Op::kMinimum, x, y); }
inline Value Equal(Value x, Term y) { return Apply(Op::kEqual, x, y); }
inline Value Less(Value x, Term y) { return Apply(Op::kLess, x, y); }
inline Value Greater(Value x, Term y) { return Apply(Op::kGreater, x, y); }
Value Select(Value condition, Value if_true, Term if_false);
Value Tuple(Operands elements);

// A half type as float32, and any other as it is. A composite of several steps computes on wide
// values and casts back at the end, so that it rounds once wherever the planner cuts it.
Value Wide(Value x);
// A constant, or a DimValue, of x's element type.
Value Count(Value x, const Dim& count);
Value Filled(Value like, Shape shape, double value);
// Each element's position along `axis` of `shape`, in a shape that broadcasts to it.
Value Positions(Builder& b, const Shape& shape, int axis);
Value SliceAxis(Value x, int axis, const Dim& begin, const Dim& size, int64_t step = 1);
Value Pad(Value x, int axis, const Dim& head, const Dim& tail, double value);
// x with `part`, of the same rank, in place of the slice that starts at `begin`.
Value ReplaceSlice(Value x, Value part, int axis, const Dim& begin, int64_t step = 1);
Value SwapWithLast(Value x, int axis);

// The axes from `begin` up to `end`.
Axes AxisRange(int begin, int end);
Dim ElementsAlong(Value x, const Axes& axes);
// These take valid axes, and reduce nothing where there are none.
Value Reduce(Op op, Value x, const Axes& axes, bool keep_dims = true);
Value Sum(Value x, const Axes& axes, bool keep_dims = true);
Value Mean(Value x, const Axes& axes, bool keep_dims = true);
// The inverse of broadcasting from `shape`, as a gradient needs it.
Value SumTo(Value x, const Shape& shape);

// The axis that the attribute `format` gives the channels.
absl::StatusOr<int> ChannelAxis(Value x, const Attributes& attributes);
// A vector with one element for each position along x's `axis`, shaped to broadcast with x.
absl::StatusOr<Value> Along(Value x, int axis, Value vector);

// Floating-point operands, all in the type in which the first is computed.
absl::StatusOr<std::vector<Value>> Widened(Operands x);
// Applies `formula` to operands of one floating-point type, widened, and casts the result back.
absl::StatusOr<Value> RoundOnce(Operands x, absl::FunctionRef<Value(Operands)> formula);

OpDef Composite(std::string_view name, Arity arity, FusionClass fusion, Expansion expand,
                std::vector<AttributeDef> attributes = {});

template <typename... Values>
constexpr int ParameterCount(Value (*)(Values...)) {
  return sizeof...(Values);
}

template <auto kFormula>
Value Call(Operands x) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return kFormula(x[kIndex]...);
  }(std::make_index_sequence<ParameterCount(kFormula)>());
}

// An elementwise composite without attributes, from a function of one Value for each operand.
template <auto kFormula>
OpDef Formula(std::string_view name, std::vector<std::string_view> aliases = {}) {
  return {.name = name,
          .aliases = std::move(aliases),
          .arity = ParameterCount(kFormula),
          .expand = [](Builder&, Operands x, const Attributes&) -> absl::StatusOr<Value> {
            return Call<kFormula>(x);
          }};
}

// The same through RoundOnce.
template <auto kFormula>
OpDef FloatFormula(std::string_view name, std::vector<std::string_view> aliases = {}) {
  OpDef def = Formula<kFormula>(name, std::move(aliases));
  def.expand = [](Builder&, Operands x, const Attributes&) { return RoundOnce(x, Call<kFormula>); };
  return def;
}

}  // namespace kiln::ops

#endif  // KILN_COMPILER_IR_OPS_FORMULAS_H_
