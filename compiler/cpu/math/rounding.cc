#include "compiler/cpu/math/rounding.h"

#include <cmath>

#include "compiler/cpu/math/float_parts.h"

namespace kiln::cpu {
namespace {

bool HasRounding(Vec x) { return x.target() != Target::kX86_64; }

// The exact remainder of non-negative float64s, by long division with digits of about 24 bits.
Vec Remainder(Vec dividend, Vec divisor) {
  const Decomposed unit = Decompose(divisor);
  const auto unfinished = [&](const VecTuple& state) { return state[0] >= divisor; };
  const auto step = [&](const VecTuple& state) -> VecTuple {
    const Vec rest = state[0];
    const Vec exponent = Maximum(Decompose(rest).exponent - 24, unit.exponent);
    const Vec multiple = ScaleByPowerOfTwo(unit.mantissa, exponent);
    const Vec digit = Trunc(rest / multiple);
    // Both products and both differences are exact. The digit may be one too large.
    const auto [high, low] = Split(multiple);
    const Vec less = MulAdd(-digit, low, MulAdd(-digit, high, rest));
    const Vec restored = less + multiple;
    const Vec next = Select(less < 0, restored, less);
    return {Select(unfinished(state), next, rest)};
  };
  const Vec finite = dividend < kInfinity;
  return RepeatWhile({Select(finite & (divisor > 0), dividend, kNan)}, step, unfinished)[0];
}

// Whether flooring x / y gives one less than truncating it, going by the truncated remainder.
Vec FloorsLower(Vec remainder, Vec y) { return FlipSign(remainder, y) < 0; }

}  // namespace

Vec Round(Vec x) {
  if (HasRounding(x)) return Intrinsic("llvm.roundeven", {x});
  const double all_whole = std::ldexp(1.0, FractionBits(x));
  const Vec a = Abs(x);
  const Vec rounded = CopySign(a + all_whole - all_whole, x);
  return Select(a < all_whole, rounded, x);
}

Vec Floor(Vec x) {
  if (HasRounding(x)) return Intrinsic("llvm.floor", {x});
  const Vec nearest = Round(x);
  return nearest - Select(nearest > x, 1, x.Like(0));
}

Vec Ceil(Vec x) { return HasRounding(x) ? Intrinsic("llvm.ceil", {x}) : -Floor(-x); }

Vec Trunc(Vec x) {
  return HasRounding(x) ? Intrinsic("llvm.trunc", {x}) : CopySign(Floor(Abs(x)), x);
}

Vec Mod(Vec x, Vec y) {
  const Vec dividend = Convert(Abs(x), DType::kFloat64);
  const Vec divisor = Convert(Abs(y), DType::kFloat64);
  return CopySign(Convert(Remainder(dividend, divisor), x.dtype()), x);
}

Vec FloorMod(Vec x, Vec y) {
  const Vec remainder = Mod(x, y);
  const Vec wrapped = remainder + y;
  return CopySign(Select(FloorsLower(remainder, y), wrapped, remainder), y);
}

Vec FloorDiv(Vec x, Vec y) {
  const Vec remainder = Mod(x, y);
  const Vec truncated = (x - remainder) / y;
  const Vec near = truncated - Select(FloorsLower(remainder, y), 1, x.Like(0));
  // The division may have left it just off a whole number.
  const Vec below = Floor(near);
  const Vec whole = below + Select(near - below > 0.5, 1, x.Like(0));
  const Vec quotient = x / y;
  const Vec floored = CopySign(whole, quotient);
  return Select(y == 0, quotient, floored);
}

}  // namespace kiln::cpu
