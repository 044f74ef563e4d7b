#include "compiler/cpu/math/integer.h"

#include <cstdint>

namespace kiln::cpu {
namespace {

// x / y where that is defined. LLVM turns a constant divisor into a multiplication. Otherwise only
// floats divide whole vectors, and their quotient truncates rightly while they have bits to spare.
Vec Quotient(Vec x, Vec y) {
  const int bytes = ByteSize(x.dtype());
  if (bytes == 8 || y.AsConstant()) return x / y;
  const DType whole = bytes == 4 ? x.dtype() : DType::kInt32;
  const DType real = bytes == 4 ? DType::kFloat64 : DType::kFloat32;
  const Vec dividend = Convert(Convert(x, whole), real);
  return Convert(Convert(dividend / Convert(Convert(y, whole), real), whole), x.dtype());
}

struct Division {
  Vec quotient;
  Vec remainder;
};

Division Truncated(Vec x, Vec y) {
  const Vec by_zero = y == 0;
  const Vec dividend = Select(by_zero, 0, x);
  const Vec divisor = Select(by_zero, 1, y);
  Vec quotient = 0;
  if (IsSigned(x.dtype())) {
    const Vec negates = y == -1;
    const Vec negated = -x;
    quotient = Select(negates, negated, Quotient(dividend, Select(negates, 1, divisor)));
  } else {
    quotient = Quotient(dividend, divisor);
  }
  return {quotient, dividend - quotient * y};
}

Division Floored(Vec x, Vec y) {
  const auto [quotient, remainder] = Truncated(x, y);
  if (!IsSigned(x.dtype())) return {quotient, remainder};
  const Vec inexact = remainder != 0;
  const Vec lower = inexact & ((remainder ^ y) < 0);
  return {Select(lower, quotient - 1, quotient), Select(lower, remainder + y, remainder)};
}

// x^y by repeated squaring, with y read as unsigned.
Vec UnsignedPow(Vec x, Vec y) {
  if (const auto known = y.AsConstant()) {
    Vec power = x.Like(1);
    for (auto rest = static_cast<uint64_t>(*known); rest != 0; rest >>= 1, x = x * x) {
      if (rest & 1) power = power * x;
    }
    return power;
  }
  const auto step = [](const VecTuple& state) -> VecTuple {
    const Vec power = state[0], base = state[1], rest = state[2];
    return {power * Select((rest & 1) == 0, 1, base), base * base, rest >> 1};
  };
  return RepeatWhile({x.Like(1), x, y}, step,
                     [](const VecTuple& state) { return state[2] != 0; })[0];
}

}  // namespace

Vec IntegerDiv(Vec x, Vec y) { return Truncated(x, y).quotient; }
Vec IntegerMod(Vec x, Vec y) { return Truncated(x, y).remainder; }
Vec IntegerFloorDiv(Vec x, Vec y) { return Floored(x, y).quotient; }
Vec IntegerFloorMod(Vec x, Vec y) { return Floored(x, y).remainder; }

Vec IntegerPow(Vec x, Vec y) {
  if (!IsSigned(x.dtype())) return UnsignedPow(x, y);
  // Of a negative exponent only the parity can matter.
  const Vec power = UnsignedPow(x, Bits(Select(y < 0, y & 1, y)));
  const Vec reciprocal = Select(Abs(x) == 1, power, 0);
  return Select(y < 0, reciprocal, power);
}

}  // namespace kiln::cpu
