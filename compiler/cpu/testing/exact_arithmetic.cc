#include "compiler/cpu/testing/exact_arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/log/log.h"

namespace kiln::cpu {
namespace {

struct Format {
  int fraction_bits;
  int bias;
};

Format FormatOf(DType type) {
  if (type == DType::kFloat16) return {10, 15};
  if (type == DType::kBfloat16) return {7, 127};
  return type == DType::kFloat32 ? Format{23, 127} : Format{52, 1023};
}

long double LastPlace(DType type, long double value) {
  const auto [fraction_bits, bias] = FormatOf(type);
  return std::ldexp(1.0, std::clamp(std::ilogb(value), 1 - bias, bias) - fraction_bits);
}

long double RoundTo(DType type, long double value) {
  if (type == DType::kFloat32) return static_cast<float>(value);
  if (type == DType::kFloat64) return static_cast<double>(value);
  const long double unit = LastPlace(type, value);
  const long double rounded = std::rint(value / unit) * unit;
  return std::abs(rounded) >= std::ldexp(2.0L, FormatOf(type).bias) ? value * INFINITY : rounded;
}

long double Cast(DType type, long double value, bool from_float) {
  if (type == DType::kBool) return value != 0;
  if (IsFloat(type)) return value;
  if (!from_float) return Decode(type, Encode(type, value));
  const long double end = std::ldexp(1.0L, 8 * ByteSize(type) - IsSigned(type));
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), IsSigned(type) ? -end : 0, end - 1);
}

// NumPy's divmod, in the operands' own precision.
template <typename Real>
Real FlooredResult(Op op, Real x, Real y) {
  Real remainder = std::fmod(x, y);
  if (y == 0) return op == Op::kFloorMod ? remainder : x / y;
  Real quotient = (x - remainder) / y;
  if (remainder == 0) {
    remainder = std::copysign(Real{0}, y);
  } else if ((remainder < 0) != (y < 0)) {
    remainder += y;
    quotient -= 1;
  }
  if (op == Op::kFloorMod) return remainder;
  if (quotient == 0) return std::copysign(Real{0}, x / y);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

template <typename Real, typename Wider>
long double FloatResult(Op op, Real x, Real y) {
  const Wider wide = x;
  switch (op) {
    case Op::kNeg:
      return -x;
    case Op::kAbs:
      return std::abs(x);
    case Op::kAdd:
      return x + y;
    case Op::kSub:
      return x - y;
    case Op::kMul:
      return x * y;
    case Op::kDiv:
      return x / y;
    case Op::kMod:
      return std::fmod(x, y);
    case Op::kFloorDiv:
    case Op::kFloorMod:
      return FlooredResult(op, x, y);
    case Op::kSqrt:
      return std::sqrt(x);
    case Op::kRsqrt:
      return 1 / std::sqrt(wide);
    case Op::kExp:
      return std::exp(wide);
    case Op::kExpm1:
      return std::expm1(wide);
    case Op::kLog:
      return std::log(wide);
    case Op::kLog1p:
      return std::log1p(wide);
    case Op::kTanh:
      return std::tanh(wide);
    case Op::kSigmoid:
      return 1 / (1 + std::exp(-wide));
    case Op::kErf:
      return std::erf(wide);
    case Op::kErfc:
      return std::erfc(wide);
    case Op::kSin:
      return std::sin(wide);
    case Op::kCos:
      return std::cos(wide);
    case Op::kAtan:
      return std::atan(wide);
    case Op::kPow:
      // glibc's powl is wrong at (-infinity, -2^63).
      return std::isinf(x) ? std::pow(x, y) : std::pow(wide, Wider{y});
    default:
      LOG(FATAL) << "no float op " << static_cast<int>(op);
  }
}

uint64_t WrappingPow(__int128 x, __int128 y) {
  if (y < 0) return x == 1 || x == -1 ? (y % 2 == 0 ? 1 : x) : 0;
  if (y == 0) return 1;
  const uint64_t root = WrappingPow(x, y / 2);
  return root * root * (y % 2 == 0 ? 1 : static_cast<uint64_t>(x));
}

uint64_t IntegerResult(Op op, __int128 x, __int128 y) {
  const auto floored = [&] { return x / y - (x % y != 0 && (x < 0) != (y < 0)); };
  switch (op) {
    case Op::kNeg:
      return -x;
    case Op::kAbs:
      return x < 0 ? -x : x;
    case Op::kAdd:
      return x + y;
    case Op::kSub:
      return x - y;
    case Op::kMul:
      return static_cast<uint64_t>(x) * static_cast<uint64_t>(y);
    case Op::kDiv:
      return y == 0 ? 0 : x / y;
    case Op::kMod:
      return y == 0 ? 0 : x % y;
    case Op::kFloorDiv:
      return y == 0 ? 0 : floored();
    case Op::kFloorMod:
      return y == 0 ? 0 : x - floored() * y;
    case Op::kPow:
      return WrappingPow(x, y);
    default:
      LOG(FATAL) << "no integer op " << static_cast<int>(op);
  }
}

}  // namespace

long double Decode(DType type, uint64_t bits) {
  if (type == DType::kBool) return bits & 1;
  if (type == DType::kFloat64) return std::bit_cast<double>(bits);
  if (type == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == DType::kBfloat16) return Decode(DType::kFloat32, bits << 16);
  if (type == DType::kFloat16) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const double finite =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    const double magnitude = exponent < 31 ? finite : fraction == 0 ? INFINITY : NAN;
    return bits & 0x8000 ? -magnitude : magnitude;
  }
  const int unused = 64 - 8 * ByteSize(type);
  if (IsSigned(type)) return static_cast<int64_t>(bits << unused) >> unused;
  return bits << unused >> unused;
}

uint64_t Encode(DType type, long double value) {
  if (type == DType::kFloat64) return std::bit_cast<uint64_t>(static_cast<double>(value));
  if (type == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return static_cast<__int128>(value);
}

long double ExactResult(const ElementwiseCase& test, long double x, long double y) {
  switch (test.op) {
    case Op::kCast:
      return Cast(test.result_type, x, IsFloat(test.type));
    case Op::kSign:
      return x > 0 ? 1 : x < 0 ? -1 : x;
    case Op::kFloor:
      return std::floor(x);
    case Op::kCeil:
      return std::ceil(x);
    case Op::kRound:
      return std::rint(x);
    case Op::kTrunc:
      return std::trunc(x);
    case Op::kMaximum:
      return std::isunordered(x, y) ? NAN : std::max(x, y);
    case Op::kMinimum:
      return std::isunordered(x, y) ? NAN : std::min(x, y);
    case Op::kEqual:
      return x == y;
    case Op::kNotEqual:
      return x != y;
    case Op::kLess:
      return x < y;
    case Op::kLessEqual:
      return x <= y;
    case Op::kGreater:
      return x > y;
    case Op::kGreaterEqual:
      return x >= y;
    case Op::kLogicalNot:
      return x == 0;
    case Op::kLogicalAnd:
      return x != 0 && y != 0;
    case Op::kLogicalOr:
      return x != 0 || y != 0;
    default:
      break;
  }
  if (test.type == DType::kFloat32) return FloatResult<float, double>(test.op, x, y);
  if (test.type == DType::kFloat64) return FloatResult<double, long double>(test.op, x, y);
  const uint64_t bits = IntegerResult(test.op, x, y);
  return test.type == DType::kBool ? bits != 0 : Decode(test.type, bits);
}

double UlpError(DType type, long double actual, long double exact) {
  if (!IsFloat(type)) return actual == exact ? 0 : INFINITY;
  if (std::isunordered(actual, exact))
    return std::isnan(actual) == std::isnan(exact) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (actual == RoundTo(type, exact)) return 0;
  // Zero and infinity are not approximated where they are the true result.
  if (exact == 0 || std::isinf(exact)) return INFINITY;
  return std::abs(actual - exact) / LastPlace(type, exact);
}

}  // namespace kiln::cpu
