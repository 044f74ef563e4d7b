#include "compiler/cpu/elementwise.h"

#include "absl/log/log.h"
#include "compiler/comparison.h"
#include "compiler/cpu/math/conversion.h"
#include "compiler/cpu/math/error_function.h"
#include "compiler/cpu/math/exponential.h"
#include "compiler/cpu/math/integer.h"
#include "compiler/cpu/math/logarithm.h"
#include "compiler/cpu/math/power.h"
#include "compiler/cpu/math/rounding.h"
#include "compiler/cpu/math/trigonometry.h"
#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {
namespace {

Vec Sign(Vec x) { return Select(x > 0, 1, Select(x < 0, -1, x)); }

// In the ops below, `y` is the last operand, and so repeats `x` if there is only one.

Vec FloatOp(Op op, Vec x, Vec y) {
  switch (op) {
    case Op::kFloor:
      return Floor(x);
    case Op::kCeil:
      return Ceil(x);
    case Op::kRound:
      return Round(x);
    case Op::kTrunc:
      return Trunc(x);
    case Op::kSqrt:
      return Sqrt(x);
    case Op::kRsqrt:
      return 1 / Sqrt(x);
    case Op::kExp:
      return Exp(x);
    case Op::kExpm1:
      return Expm1(x);
    case Op::kLog:
      return Log(x);
    case Op::kLog1p:
      return Log1p(x);
    case Op::kTanh:
      return Tanh(x);
    case Op::kSigmoid:
      return Sigmoid(x);
    case Op::kErf:
      return Erf(x);
    case Op::kErfc:
      return Erfc(x);
    case Op::kSin:
      return Sin(x);
    case Op::kCos:
      return Cos(x);
    case Op::kAtan:
      return Atan(x);
    case Op::kDiv:
      return x / y;
    case Op::kFloorDiv:
      return FloorDiv(x, y);
    case Op::kMod:
      return Mod(x, y);
    case Op::kFloorMod:
      return FloorMod(x, y);
    case Op::kPow:
      return Pow(x, y);
    default:
      LOG(FATAL) << "op " << static_cast<int>(op) << " does not take floats";
  }
}

Vec IntegerOp(Op op, Vec x, Vec y) {
  switch (op) {
    case Op::kFloor:
    case Op::kCeil:
    case Op::kRound:
    case Op::kTrunc:
      return x;
    case Op::kDiv:
      return IntegerDiv(x, y);
    case Op::kFloorDiv:
      return IntegerFloorDiv(x, y);
    case Op::kMod:
      return IntegerMod(x, y);
    case Op::kFloorMod:
      return IntegerFloorMod(x, y);
    case Op::kPow:
      return IntegerPow(x, y);
    default:
      LOG(FATAL) << "op " << static_cast<int>(op) << " does not take integers";
  }
}

Vec NumberOp(Op op, Vec x, Vec y) {
  switch (op) {
    case Op::kNeg:
      return -x;
    case Op::kAbs:
      return Abs(x);
    case Op::kSign:
      return Sign(x);
    case Op::kAdd:
      return x + y;
    case Op::kSub:
      return x - y;
    case Op::kMul:
      return x * y;
    case Op::kMaximum:
      return Maximum(x, y);
    case Op::kMinimum:
      return Minimum(x, y);
    default:
      return IsFloat(x.dtype()) ? FloatOp(op, x, y) : IntegerOp(op, x, y);
  }
}

// Arithmetic on bools is that on 0 and 1, followed by a test for zero.
Vec BoolOp(Op op, Vec x, Vec y) {
  if (op == Op::kAdd || op == Op::kMaximum) return x | y;
  if (op == Op::kMul || op == Op::kMinimum) return x & y;
  return NumberOp(op, Cast(x, DType::kInt32), Cast(y, DType::kInt32)) != 0;
}

// LLVM leaves a shift by the width or more undefined.
Vec BitwiseOp(Op op, Vec x, Vec y) {
  if (op == Op::kBitwiseAnd) return x & y;
  if (op == Op::kBitwiseOr) return x | y;
  if (op == Op::kBitwiseXor) return x ^ y;
  const int last_bit = 8 * ByteSize(x.dtype()) - 1;
  const Vec count = y & last_bit, fits = count == y;
  if (op == Op::kLeftShift) return Select(fits, x << count, 0);
  return IsSigned(x.dtype()) ? x >> Select(fits, count, last_bit) : Select(fits, x >> count, 0);
}

Vec AnyOp(Op op, DType result_type, Vec x, Vec y) {
  if (IsComparison(op)) return EmitComparison(op, x, y);
  if (IsBitwise(op)) return BitwiseOp(op, x, y);
  switch (op) {
    case Op::kCast:
      return Cast(x, result_type);
    case Op::kLogicalNot:
      return !Cast(x, DType::kBool);
    case Op::kLogicalAnd:
      return Cast(x, DType::kBool) & Cast(y, DType::kBool);
    case Op::kLogicalOr:
      return Cast(x, DType::kBool) | Cast(y, DType::kBool);
    case Op::kComplex:
      return MakeComplex(x, y);
    case Op::kCReal:
      return RealPart(x);
    case Op::kCImag:
      return ImaginaryPart(x);
    default:
      return x.dtype() == DType::kBool ? BoolOp(op, x, y) : NumberOp(op, x, y);
  }
}

}  // namespace

llvm::Value* EmitElementwise(VectorBuilder& builder, Op op, DType operand_type, DType result_type,
                             absl::Span<llvm::Value* const> operands) {
  if (op == Op::kSelect) return builder.CreateSelect(operands[0], operands[1], operands[2]);
  const Vec x(builder, operands.front(), operand_type);
  const Vec y(builder, operands.back(), operand_type);
  return AnyOp(op, result_type, x, y).value();
}

llvm::Value* EmitMultiplyAdd(VectorBuilder& builder, llvm::Value* a, llvm::Value* b,
                             llvm::Value* c) {
  const DType type = a->getType()->getScalarType()->isFloatTy() ? DType::kFloat32 : DType::kFloat64;
  return MulAdd(Vec(builder, a, type), Vec(builder, b, type), Vec(builder, c, type)).value();
}

}  // namespace kiln::cpu
