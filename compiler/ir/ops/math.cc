// Elementwise functions that no primitive computes, and their gradients.

#include <cmath>
#include <numbers>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

// Above this, x*x + 1 is x*x even in float64; below it, x*x is finite in float32.
constexpr double kHuge = 1e9;

Value Identity(Value x) { return x; }
Value Square(Value x) { return x * x; }
Value Reciprocal(Value x) { return 1 / x; }
Value BitwiseNot(Value x) {
  if (x.dtype() == DType::kBool) return Apply(Op::kLogicalNot, x);
  return Apply(Op::kBitwiseXor, x, Cast(x.builder->Scalar(DType::kInt64, -1), x.dtype()));
}
Value OnesLike(Value x) { return Filled(x, x.shape(), 1); }
Value ZerosLike(Value x) { return Filled(x, x.shape(), 0); }

Value Everywhere(Value x, bool truth) {
  return BroadcastTo(x.builder->Scalar(DType::kBool, truth), x.shape());
}
Value IsNan(Value x) { return Apply(Op::kNotEqual, x, x); }

// A half value is held as float32 inside a kernel, so it is rounded first: loss scaling has to see
// what overflows the half type.
Value Magnitude(Value x) { return IsHalf(x.dtype()) ? Abs(Cast(Wide(x), x.dtype())) : Abs(x); }
Value IsInf(Value x) {
  return IsFloat(x.dtype()) ? Equal(Magnitude(x), INFINITY) : Everywhere(x, false);
}
Value IsFinite(Value x) {
  return IsFloat(x.dtype()) ? Less(Magnitude(x), INFINITY) : Everywhere(x, true);
}

// True for -0 too, whose reciprocal is -inf.
Value HasMinusSign(Value x) { return Less(x + 1 / x, 0); }
Value WithSignOf(Value x, Value magnitude) {
  return Select(HasMinusSign(x), -magnitude, magnitude);
}

Value Asin(Value x) { return Atan(x / Sqrt((1 - x) * (1 + x))); }
Value ACos(Value x) { return 2 * Atan(Sqrt((1 - x) / (1 + x))); }

Value Atan2(Value y, Value x) {
  const Value height = Abs(y), width = Abs(x);
  // 0/0 counts as 0, and inf/inf as 1.
  const Value angle = Atan(Select(Equal(height, width), Apply(Op::kSign, width), height / width));
  return WithSignOf(y, Select(HasMinusSign(x), std::numbers::pi - angle, angle));
}

Value Asinh(Value x) {
  const Value a = Abs(x), square = a * a;
  const Value moderate = Log1p(a + square / (1 + Sqrt(1 + square)));
  return WithSignOf(x, Select(Greater(a, kHuge), Log(a) + std::numbers::ln2, moderate));
}

Value Acosh(Value x) {
  const Value excess = x - 1;
  const Value moderate = Log1p(excess + Sqrt(excess) * Sqrt(x + 1));
  return Select(Greater(x, kHuge), Log(x) + std::numbers::ln2, moderate);
}

Value Tan(Value x) { return Apply(Op::kSin, x) / Apply(Op::kCos, x); }

// e^|x| / 2, in two factors, as it is still finite where e^|x| is not.
Value HalfExp(Value x) {
  const Value root = Exp(0.5 * Abs(x));
  return 0.5 * root * root;
}

Value Sinh(Value x) {
  const Value excess = Apply(Op::kExpm1, Abs(x));
  const Value moderate = 0.5 * (excess + excess / (excess + 1));
  return WithSignOf(x, Select(Greater(excess, kHuge), HalfExp(x), moderate));
}

Value Cosh(Value x) {
  const Value half = HalfExp(x);
  return half + 0.25 / half;
}

Value Atanh(Value x) {
  const Value a = Abs(x);
  return WithSignOf(x, 0.5 * Log1p((a + a) / (1 - a)));
}

Value SquaredDifference(Value x, Value y) { return Cast(Square(Wide(x) - Wide(y)), x.dtype()); }
Value FusedMulAdd(Value x, Value y, Value z) {
  return Cast(Wide(x) * Wide(y) + Wide(z), x.dtype());
}
Value SqrtGrad(Value y, Value dy) { return dy / (2 * y); }
Value RsqrtGrad(Value y, Value dy) { return -0.5 * y * y * y * dy; }

Value ClipByNormNoDivSum(Value x, Value threshold, Value otherwise, Value least) {
  const Value above = Greater(x, threshold);
  return Maximum(Select(above, Sqrt(Select(above, x, otherwise)), x), least);
}

Value MaskedFill(Value x, Value mask, Value value) {
  return Select(mask, Cast(value, x.dtype()), x);
}

// A number that is real makes an integer tensor float32. Otherwise it takes the tensor's type.
template <Op kOp>
Value WithScalar(Value x, Value number) {
  const bool stays = IsFloat(x.dtype()) || (!IsFloat(number.dtype()) && kOp != Op::kDiv);
  const DType dtype = stays ? x.dtype() : DType::kFloat32;
  const Value wide = Wide(Cast(x, dtype));
  return Cast(Apply(kOp, wide, Cast(number, wide.dtype())), dtype);
}

absl::StatusOr<Value> AddN(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x));
  Value sum = Wide(x[0]);
  for (const Value term : x.subspan(1)) sum = sum + Wide(term);
  return Cast(sum, dtype);
}

absl::StatusOr<Value> MeanN(Builder& b, Operands x, const Attributes&) {
  return RoundOnce(x, [&](Operands wide) { return b.Add("AddN", wide) / wide.size(); });
}

absl::StatusOr<Value> FillV2(Builder&, Operands x, const Attributes& attributes) {
  return BroadcastTo(Reshape(x[0], {}), attributes.Dims("shape"));
}

// Ties go to the first operand.
template <Op kFirstWins>
absl::StatusOr<Value> ExtremumGrad(Builder&, Operands x, const Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kReals));
  const Value first = Apply(kFirstWins, x[0], x[1]), dy = Wide(x[2]);
  const Value zero = Term(0).Beside(dy);
  return Tuple({Cast(SumTo(Select(first, dy, zero), x[0].shape()), dtype),
                Cast(SumTo(Select(first, zero, dy), x[1].shape()), dtype)});
}

OpDef ExtremumGradDef(std::string_view name, Expansion expand) {
  return {.name = name,
          .arity = 3,
          .attributes = {{"grad_x", kBool, true, 3}, {"grad_y", kBool, true, 4}},
          .fusion = FusionClass::kReduction,
          .expand = expand};
}

}  // namespace

std::vector<OpDef> MathOps() {
  return {
      Formula<Identity>("Identity", {"StopGradient"}),
      Formula<Square>("Square"),
      Formula<Reciprocal>("Reciprocal"),
      Formula<BitwiseNot>("BitwiseNot", {"Invert"}),
      Formula<OnesLike>("OnesLike"),
      Formula<ZerosLike>("ZerosLike"),
      Formula<IsNan>("IsNan"),
      Formula<IsInf>("IsInf"),
      Formula<IsFinite>("IsFinite"),
      FloatFormula<Asin>("Asin"),
      FloatFormula<ACos>("ACos", {"Acos"}),
      FloatFormula<Atan2>("Atan2"),
      FloatFormula<Asinh>("Asinh"),
      FloatFormula<Acosh>("Acosh"),
      FloatFormula<Tan>("Tan"),
      FloatFormula<Sinh>("Sinh"),
      FloatFormula<Cosh>("Cosh"),
      FloatFormula<Atanh>("Atanh"),
      Formula<SquaredDifference>("SquaredDifference"),
      Formula<FusedMulAdd>("FusedMulAdd"),
      FloatFormula<SqrtGrad>("SqrtGrad"),
      FloatFormula<RsqrtGrad>("RsqrtGrad"),
      FloatFormula<ClipByNormNoDivSum>("ClipByNormNoDivSum"),
      Formula<MaskedFill>("MaskedFill", {"MaskedFillScalar"}),
      Formula<WithScalar<Op::kMul>>("Muls"),
      Formula<WithScalar<Op::kDiv>>("Divs"),
      Formula<WithScalar<Op::kPow>>("PowTensorScalar"),
      {.name = "AddN", .arity = {1, Arity::kAny}, .expand = AddN},
      {.name = "MeanN", .arity = {1, Arity::kAny}, .expand = MeanN},
      {.name = "FillV2", .attributes = {{"shape", kDims, kRequired, 0}}, .expand = FillV2},
      ExtremumGradDef("MaximumGrad", ExtremumGrad<Op::kGreaterEqual>),
      ExtremumGradDef("MinimumGrad", ExtremumGrad<Op::kLessEqual>),
  };
}

}  // namespace kiln::ops
