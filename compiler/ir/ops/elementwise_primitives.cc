#include <utility>

#include "absl/status/status_macros.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::ops {
namespace {

absl::StatusOr<Type> Broadcast(Builder& b, DType dtype, Operands x) {
  Shape shape = x[0].shape();
  for (const Value operand : x.subspan(1)) {
    if (operand.rank() == 0 || operand.node().shape() == shape) continue;
    ABSL_ASSIGN_OR_RETURN(shape, BroadcastShapes(b, shape, operand.node().shape()));
  }
  return Type::Of({dtype, std::move(shape)});
}

template <DTypeSet kAllowed>
absl::StatusOr<Type> Arithmetic(Builder& b, Operands x, Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kAllowed));
  return Broadcast(b, dtype, x);
}

template <DTypeSet kAllowed>
absl::StatusOr<Type> Comparison(Builder& b, Operands x, Attributes&) {
  ABSL_RETURN_IF_ERROR(SharedDType(x, kAllowed).status());
  return Broadcast(b, DType::kBool, x);
}

// A complex operand gives a real result.
template <DTypeSet kAllowed>
absl::StatusOr<Type> RealValued(Builder& b, Operands x, Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kAllowed));
  return Broadcast(b, dtype == DType::kComplex64 ? DType::kFloat32 : dtype, x);
}

absl::StatusOr<Type> CastType(Builder& b, Operands x, Attributes& attributes) {
  return Broadcast(b, attributes.Dtype("dst_type"), x);
}

absl::StatusOr<Type> SelectType(Builder& b, Operands x, Attributes&) {
  if (x[0].dtype() != DType::kBool)
    return Invalid("the condition is ", Name(x[0].dtype()), ", not bool");
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x.subspan(1)));
  return Broadcast(b, dtype, x);
}

absl::StatusOr<Type> ComplexType(Builder& b, Operands x, Attributes&) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x));
  if (dtype != DType::kFloat32) return Invalid("takes float32, not ", Name(dtype));
  return Broadcast(b, DType::kComplex64, x);
}

struct Row {
  std::string_view name;
  Op op;
  int operands;
  TypeRule infer;
  std::string_view alias;
};

constexpr Row kRows[] = {
    {"Neg", Op::kNeg, 1, Arithmetic<kNumbers>},
    {"Abs", Op::kAbs, 1, RealValued<kNumbers>, "ComplexAbs"},
    {"Sign", Op::kSign, 1, Arithmetic<kReals>},
    {"Floor", Op::kFloor, 1, Arithmetic<kFloats>},
    {"Ceil", Op::kCeil, 1, Arithmetic<kFloats>},
    {"Round", Op::kRound, 1, Arithmetic<kFloats>, "Rint"},
    {"Trunc", Op::kTrunc, 1, Arithmetic<kFloats>},
    {"Sqrt", Op::kSqrt, 1, Arithmetic<kFloats>},
    {"Rsqrt", Op::kRsqrt, 1, Arithmetic<kFloats>},
    {"Exp", Op::kExp, 1, Arithmetic<kFloats>},
    {"Expm1", Op::kExpm1, 1, Arithmetic<kFloats>},
    {"Log", Op::kLog, 1, Arithmetic<kFloats>},
    {"Log1p", Op::kLog1p, 1, Arithmetic<kFloats>},
    {"Tanh", Op::kTanh, 1, Arithmetic<kFloats>},
    {"Sigmoid", Op::kSigmoid, 1, Arithmetic<kFloats>},
    {"Erf", Op::kErf, 1, Arithmetic<kFloats>},
    {"Erfc", Op::kErfc, 1, Arithmetic<kFloats>},
    {"Sin", Op::kSin, 1, Arithmetic<kFloats>},
    {"Cos", Op::kCos, 1, Arithmetic<kFloats>},
    {"Atan", Op::kAtan, 1, Arithmetic<kFloats>},
    {"Add", Op::kAdd, 2, Arithmetic<kNumbers>, "TensorAdd"},
    {"Sub", Op::kSub, 2, Arithmetic<kNumbers>},
    {"Mul", Op::kMul, 2, Arithmetic<kNumbers>},
    {"Div", Op::kDiv, 2, Arithmetic<kNumbers>, "RealDiv"},
    {"FloorDiv", Op::kFloorDiv, 2, Arithmetic<kReals>},
    {"Mod", Op::kMod, 2, Arithmetic<kReals>},
    {"FloorMod", Op::kFloorMod, 2, Arithmetic<kReals>},
    {"Pow", Op::kPow, 2, Arithmetic<kReals>},
    {"Maximum", Op::kMaximum, 2, Arithmetic<kReals | kBools>},
    {"Minimum", Op::kMinimum, 2, Arithmetic<kReals | kBools>},
    {"Equal", Op::kEqual, 2, Comparison<kNumbers | kBools>},
    {"NotEqual", Op::kNotEqual, 2, Comparison<kNumbers | kBools>},
    {"Less", Op::kLess, 2, Comparison<kReals | kBools>},
    {"LessEqual", Op::kLessEqual, 2, Comparison<kReals | kBools>},
    {"Greater", Op::kGreater, 2, Comparison<kReals | kBools>},
    {"GreaterEqual", Op::kGreaterEqual, 2, Comparison<kReals | kBools>},
    {"LogicalNot", Op::kLogicalNot, 1, Arithmetic<kBools>},
    {"LogicalAnd", Op::kLogicalAnd, 2, Arithmetic<kBools>},
    {"LogicalOr", Op::kLogicalOr, 2, Arithmetic<kBools>},
    {"BitwiseAnd", Op::kBitwiseAnd, 2, Arithmetic<kIntegers | kBools>},
    {"BitwiseOr", Op::kBitwiseOr, 2, Arithmetic<kIntegers | kBools>},
    {"BitwiseXor", Op::kBitwiseXor, 2, Arithmetic<kIntegers | kBools>},
    {"LeftShift", Op::kLeftShift, 2, Arithmetic<kIntegers>},
    {"RightShift", Op::kRightShift, 2, Arithmetic<kIntegers>},
    {"Select", Op::kSelect, 3, SelectType},
    {"Complex", Op::kComplex, 2, ComplexType},
    {"CReal", Op::kCReal, 1, RealValued<kComplexes>, "Real"},
    {"CImag", Op::kCImag, 1, RealValued<kComplexes>, "Imag"},
};

}  // namespace

std::vector<OpDef> ElementwisePrimitives() {
  std::vector<OpDef> defs = {{.name = "Cast",
                              .op = Op::kCast,
                              .attributes = {{"dst_type", kDType, kRequired, 1}},
                              .infer = CastType}};
  for (const Row& row : kRows) {
    defs.push_back({.name = row.name, .op = row.op, .arity = row.operands, .infer = row.infer});
    if (!row.alias.empty()) defs.back().aliases = {row.alias};
  }
  return defs;
}

}  // namespace kiln::ops
