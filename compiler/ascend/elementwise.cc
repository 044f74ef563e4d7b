#include "compiler/ascend/elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/log/log.h"
#include "compiler/ascend/functions.h"
#include "compiler/comparison.h"
#include "compiler/schedule/legalize.h"

namespace kiln::ascend {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr DType kInt = DType::kInt32;
constexpr DType kLong = DType::kInt64;

int BitCount(DType dtype) { return 8 * ByteSize(dtype); }

Tile Resize(const Tile& x, DType dtype) {
  if (x.dtype == dtype) return x;
  return Convert(ByteSize(dtype) > ByteSize(x.dtype) ? "arith.extsi" : "arith.trunci", x, dtype);
}

// An integer in the form that arithmetic on its type needs.
Tile Full(const Tile& x, DType dtype) {
  if (ByteSize(dtype) < 8 || x.dtype == kLong) return x;
  return x.constant ? Tile::FromBits(*x.function, kLong, *x.constant) : Resize(x, kLong);
}

// Brings a result back into the range of a type that is narrower than int32.
Tile Wrap(const Tile& x, DType dtype) {
  if (ByteSize(dtype) >= 4) return x;
  const double span = 1 << BitCount(dtype);
  return IsUnsigned(dtype) ? x & (span - 1) : ((x + span / 2) & (span - 1)) - span / 2;
}

// The chip compares by sign, and these types have a value for every pattern of its bits.
bool IsFullUnsigned(DType dtype) { return IsUnsigned(dtype) && ByteSize(dtype) >= 4; }
Tile FlipSign(const Tile& x) { return x ^ -std::ldexp(1.0, BitCount(x.dtype) - 1); }
Tile Unsigned32AsLong(const Tile& x) { return Resize(x, kLong) & 0xffffffff; }

Tile FloatToInteger(const Tile& x, DType dtype) {
  const double limit = std::ldexp(1.0, BitCount(dtype) - IsSigned(dtype));
  const Tile bounded = Maximum(Select(x >= -kInfinity, x, 0), IsSigned(dtype) ? -limit : 0);
  if (ByteSize(dtype) < 4) return Convert("arith.fptosi", Minimum(bounded, limit - 1), kInt);
  const DType wide = dtype == kInt ? kInt : kLong;
  const Tile below = Minimum(bounded, std::nextafter(static_cast<float>(limit), 0.0F));
  const Tile whole = Resize(Convert("arith.fptosi", below, wide), StoredType(dtype));
  const int64_t highest =
      IsUnsigned(dtype) ? -1 : std::numeric_limits<int64_t>::max() >> (64 - BitCount(dtype));
  return Select(x >= limit, Tile::FromBits(*x.function, whole.dtype, highest), whole);
}

// The vendor's compiler drops the rounding of a scalar that is widened again, unless its bits are
// used in between.
Tile Widen(const Tile& half) {
  if (!half.is_scalar()) return Convert("arith.extf", half, kFloat);
  const Tile one(*half.function, Function::HiddenIntegerOne(), kInt);
  const Tile bits = Convert("arith.bitcast", half, DType::kInt16) * Resize(one, DType::kInt16);
  return Convert("arith.extf", Convert("arith.bitcast", bits, half.dtype), kFloat);
}

Tile Cast(const Tile& x, DType from, DType to) {
  if (from == to) return x;
  if (IsHalf(from)) return Cast(Widen(x), kFloat, to);
  if (IsHalf(to)) return Convert("arith.truncf", Cast(x, from, kFloat), to);
  if (to == DType::kBool) return x != 0;
  if (from == DType::kBool) {
    const Tile zero = Tile::FromBits(*x.function, to == kFloat ? kFloat : kInt, 0);
    return Select(x, 1, zero);
  }
  if (from == kFloat) return FloatToInteger(x, to);
  const bool widens = to == kFloat || ByteSize(to) == 8;
  const Tile value = from == DType::kUint32 && widens ? Unsigned32AsLong(x) : x;
  if (to == kFloat) return Convert("arith.sitofp", value, kFloat);
  return widens ? value : Wrap(Resize(value, kInt), to);
}

// In the ops below, `y` is the last operand, and so repeats `x` if there is only one.

Tile FloatOp(Op op, const Tile& x, const Tile& y) {
  using Unary = Tile (*)(const Tile&);
  using Binary = Tile (*)(const Tile&, const Tile&);
  constexpr std::pair<Op, Unary> kUnary[] = {
      {Op::kRound, Round}, {Op::kSqrt, Sqrt},   {Op::kExp, Exp},   {Op::kExpm1, Expm1},
      {Op::kLog, Log},     {Op::kLog1p, Log1p}, {Op::kTanh, Tanh}, {Op::kSigmoid, Sigmoid},
      {Op::kErf, Erf},     {Op::kErfc, Erfc},   {Op::kSin, Sin},   {Op::kCos, Cos},
      {Op::kAtan, Atan}};
  constexpr std::pair<Op, Binary> kBinary[] = {{Op::kDiv, operator/ },
                                                {Op::kFloorDiv, FloorDiv},
                                                {Op::kMod, Mod},
                                                {Op::kFloorMod, FloorMod},
                                                {Op::kPow, Pow}};
  for (const auto& [key, function] : kUnary) {
    if (key == op) return function(x);
  }
  for (const auto& [key, function] : kBinary) {
    if (key == op) return function(x, y);
  }
  if (op == Op::kFloor) return CopySign(RoughFloor(x), x);
  if (op == Op::kCeil) return CopySign(RoughFloor(-x), x);
  if (op == Op::kTrunc) return CopySign(RoughFloor(Abs(x)), x);
  if (op == Op::kRsqrt) return 1 / Sqrt(x);
  LOG(FATAL) << "op " << static_cast<int>(op) << " does not take floats";
}

// The chip divides int64 exactly, one element at a time. Nothing that could trap reaches it.
Tile Divide(Op op, const Tile& x, const Tile& y) {
  const Tile by_zero = y == 0;
  const Tile negates = y == -1;
  const Tile dividend = Select(by_zero, 0, Select(negates, -x, x));
  const Tile divisor = Select(by_zero | negates, 1, y);
  const Tile quotient = Resize(Resize(dividend, kLong) / Resize(divisor, kLong), x.dtype);
  if (op == Op::kDiv) return quotient;
  const Tile remainder = dividend - quotient * divisor;
  if (op == Op::kMod) return remainder;
  const Tile lower = (remainder != 0) & ((remainder ^ y) < 0);
  return op == Op::kFloorDiv ? Select(lower, quotient - 1, quotient)
                             : Select(lower, remainder + y, remainder);
}

// By repeated squaring.
Tile IntegerPow(const Tile& x, const Tile& y, DType dtype) {
  if (y.constant >= 0 && y.constant <= 8) {
    Tile power = x.Like(1);
    for (int i = 0; i < y.constant; ++i) power = power * x;
    return power;
  }
  const auto step = [](const Int&, const Tiles& state) -> Tiles {
    const Tile& base = state[1];
    const Tile& rest = state[2];
    return {state[0] * Select((rest & 1) == 0, 1, base), base * base,
            Apply("arith.shrsi", {rest, 1})};
  };
  const Tile power = Repeat(x.function->Size(BitCount(dtype)), {1, x, y}, step)[0];
  return IsUnsigned(dtype) ? power : Select((y >= 0) | (Abs(x) == 1), power, 0);
}

Tile IntegerOp(Op op, const Tile& x, const Tile& y, DType dtype) {
  if (op >= Op::kFloor && op <= Op::kTrunc) return x;
  if (op == Op::kPow) return IntegerPow(x, y, dtype);
  if (dtype != DType::kUint32) return Divide(op, x, y);
  return Resize(Divide(op, Unsigned32AsLong(x), Unsigned32AsLong(y)), kInt);
}

Tile NumberOp(Op op, const Tile& x, const Tile& y, DType dtype) {
  switch (op) {
    case Op::kNeg:
      return -x;
    case Op::kAbs:
      return IsUnsigned(dtype) ? x : Abs(x);
    case Op::kSign:
      return IsUnsigned(dtype) ? Select(x == 0, x, 1) : Select(x > 0, 1, Select(x < 0, -1, x));
    case Op::kSub:
      return x - y;
    case Op::kAdd:
      return x + y;
    case Op::kMul:
      return x * y;
    case Op::kMaximum:
    case Op::kMinimum:
      return IsFullUnsigned(dtype) ? FlipSign(Combine(op, FlipSign(x), FlipSign(y)))
                                   : Combine(op, x, y);
    default:
      return IsFloat(dtype) ? FloatOp(op, x, y) : IntegerOp(op, x, y, dtype);
  }
}

// Arithmetic on bools is that on 0 and 1, followed by a test for zero.
Tile BoolOp(Op op, const Tile& x, const Tile& y) {
  if (op == Op::kAdd || op == Op::kMaximum) return x | y;
  if (op == Op::kMul || op == Op::kMinimum) return x & y;
  const Tile a = Cast(x, DType::kBool, kInt);
  const Tile b = Cast(y, DType::kBool, kInt);
  return IsComparison(op) ? EmitComparison(op, a, b) : NumberOp(op, a, b, kInt) != 0;
}

}  // namespace

DType StoredType(DType dtype) {
  if (IsFloat(dtype)) return dtype;
  const int bytes = ByteSize(dtype);
  return bytes == 1 ? DType::kInt8 : bytes == 2 ? DType::kInt16 : bytes == 4 ? kInt : kLong;
}

Tile FromStored(const Tile& stored, DType dtype) {
  if (dtype == DType::kBool) return stored != 0;
  if (IsFloat(dtype) || ByteSize(dtype) >= 4) return stored;
  const Tile x = Resize(stored, kInt);
  return IsUnsigned(dtype) ? Wrap(x, dtype) : x;
}

Tile ToStored(const Tile& x, DType dtype) {
  if (dtype == DType::kBool) return Convert("arith.extui", x, DType::kInt8);
  return IsFloat(dtype) ? x : Resize(x, StoredType(dtype));
}

Tile Constant(Function& function, DType dtype, uint64_t bits) {
  if (!IsInteger(dtype)) return Tile::FromBits(function, dtype, bits);
  const int unused = IsUnsigned(dtype) && !IsFullUnsigned(dtype) ? 0 : 64 - BitCount(dtype);
  const int64_t value = static_cast<int64_t>(bits << unused) >> unused;
  return Tile::FromBits(function, std::in_range<int32_t>(value) ? kInt : kLong, value);
}

Tile Elementwise(Op op, DType operand_type, DType result_type, Tiles operands) {
  Tile& y = operands.back();
  Tile& x = operands[op == Op::kSelect];
  if (op == Op::kCast) return Cast(x, operand_type, result_type);
  if (op >= Op::kLogicalNot && op <= Op::kLogicalOr) {
    const Tile a = Cast(x, operand_type, DType::kBool);
    return op == Op::kLogicalNot ? !a
                                 : BoolOp(op == Op::kLogicalOr ? Op::kAdd : Op::kMul, a,
                                          Cast(y, operand_type, DType::kBool));
  }
  const bool stays_in_range =
      IsComparison(op) || op == Op::kSelect || op == Op::kMaximum || op == Op::kMinimum;
  if (!stays_in_range || x.dtype != y.dtype) {
    x = Full(x, operand_type);
    y = Full(y, operand_type);
  }
  if (op == Op::kSelect) return Select(operands[0], x, y);
  if (op == Op::kBitwiseAnd) return x & y;
  if (op == Op::kBitwiseOr) return x | y;
  if (op == Op::kBitwiseXor) {
    return operand_type == DType::kBool ? BoolOp(Op::kNotEqual, x, y) : x ^ y;
  }
  if (operand_type == DType::kBool) return BoolOp(op, x, y);
  if (IsComparison(op)) {
    const bool flips = IsFullUnsigned(operand_type) && op >= Op::kLess;
    return flips ? EmitComparison(op, FlipSign(x), FlipSign(y)) : EmitComparison(op, x, y);
  }
  return Wrap(NumberOp(op, x, y, operand_type), result_type);
}

Reducer::Reducer(Op reduction, DType dtype) : reduction_(reduction), dtype_(dtype) {
  if (dtype == DType::kBool) {
    reduction_ = reduction == Op::kReduceSum || reduction == Op::kReduceMax ? Op::kReduceMax
                                                                            : Op::kReduceMin;
  }
  op_ = reduction_ == Op::kReduceSum    ? Op::kAdd
        : reduction_ == Op::kReduceProd ? Op::kMul
        : reduction_ == Op::kReduceMax  ? Op::kMaximum
                                        : Op::kMinimum;
}

bool Reducer::FlipsSign() const {
  return IsFullUnsigned(dtype_) && (op_ == Op::kMaximum || op_ == Op::kMinimum);
}

Tile Reducer::Identity(Function& function) const {
  const DType dtype = dtype_ == DType::kBool ? kFloat : FlipsSign() ? StoredType(dtype_) : dtype_;
  uint64_t bits = 0;
  std::memcpy(&bits, schedule::ReductionIdentity(reduction_, dtype).data(), ByteSize(dtype));
  return Full(Constant(function, dtype, bits), dtype);
}

Tile Reducer::Enter(const Tile& term) const {
  if (dtype_ == DType::kBool) return Cast(term, dtype_, kFloat);
  return FlipsSign() ? FlipSign(Full(term, dtype_)) : Full(term, dtype_);
}

Tile Reducer::Leave(const Tile& total) const {
  if (dtype_ == DType::kBool) return total > 0;
  // The chip's sums start from their first term, and Kiln's from +0.
  if (op_ == Op::kAdd && IsFloat(dtype_)) return total + 0;
  return FlipsSign() ? FlipSign(total) : Wrap(total, dtype_);
}

}  // namespace kiln::ascend
