#include <bit>
#include <cstdint>
#include <limits>

#include "compiler/ascend/functions.h"

namespace kiln::ascend {
namespace {

constexpr int32_t kSignBit = std::numeric_limits<int32_t>::min();
constexpr int32_t kExponentBits = 0x7f800000;
constexpr int kFractionBits = 23;

// The exact remainder of non-negative numbers, by long division. Each step takes off at least nine
// of the 277 bits by which they can differ.
Tile Remainder(const Tile& dividend, const Tile& divisor) {
  constexpr int kSteps = 32;
  const Tile unit = Decompose(divisor, 1).mantissa * 0x1p-10;
  const auto step = [&](const Int&, const Tiles& state) -> Tiles {
    const Tile& rest = state[0];
    const Tile multiple = Maximum(unit * FloatFromBits(Bits(rest) & kExponentBits), divisor);
    const Tile digit = RoughFloor(rest / multiple);
    // Both products and both differences are exact. The digit may be one too large.
    const auto [high, low] = Split(multiple);
    const Tile less = rest - digit * high - digit * low;
    return {Select(rest >= divisor, Select(less < 0, less + multiple, less), rest)};
  };
  const Tile start = Select((dividend < kInfinity) & (divisor > 0), dividend, kNan);
  return Repeat(start.function->Size(kSteps), {start}, step)[0];
}

// Whether flooring x / y gives one less than truncating it, going by the truncated remainder.
Tile FloorsLower(const Tile& remainder, const Tile& y) {
  return ((remainder < 0) & (y > 0)) | ((remainder > 0) & (y < 0));
}

}  // namespace

Tile Polynomial(const Tile& x, std::span<const double> coefficients) {
  Tile sum = coefficients.back();
  for (int i = coefficients.size() - 2; i >= 0; --i) sum = x * sum + coefficients[i];
  return sum;
}

Tile CopySign(const Tile& magnitude, const Tile& sign) {
  return Abs(magnitude) * FloatFromBits((Bits(sign) & kSignBit) | std::bit_cast<int32_t>(1.0F));
}

Pair Split(const Tile& x) {
  const Tile high = FloatFromBits(Bits(x) & -(1 << 12));
  return {high, x - high};
}

Pair ExactSum(const Tile& a, const Tile& b) {
  const Tile sum = a + b;
  const Tile from_b = sum - a;
  const Tile lost_from_a = a - (sum - from_b);
  return {sum, lost_from_a + (b - from_b)};
}

Pair ExactProduct(const Tile& a, const Tile& b) {
  const Tile product = a * b;
  const Pair x = Split(a);
  const Pair y = Split(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

Decomposed Decompose(const Tile& x, float least) {
  const Tile is_subnormal = x < std::numeric_limits<float>::min();
  const Tile bits = Bits(Select(is_subnormal, x * 0x1p24, x));
  const Tile shift = (bits - std::bit_cast<int32_t>(least)) & -(1 << kFractionBits);
  const Tile exponent =
      Convert("arith.sitofp", shift, DType::kFloat32) * (1.0 / (1 << kFractionBits));
  return {FloatFromBits(bits - shift), Select(is_subnormal, exponent - 24, exponent)};
}

Tile Round(const Tile& x) {
  constexpr double kAllWhole = 1 << kFractionBits;
  const Tile a = Abs(x);
  return CopySign(Select(a < kAllWhole, a + kAllWhole - kAllWhole, a), x);
}

Tile Mod(const Tile& x, const Tile& y) { return CopySign(Remainder(Abs(x), Abs(y)), x); }

Tile FloorMod(const Tile& x, const Tile& y) {
  const Tile remainder = Mod(x, y);
  return CopySign(Select(FloorsLower(remainder, y), remainder + y, remainder), y);
}

Tile FloorDiv(const Tile& x, const Tile& y) {
  const Tile remainder = Mod(x, y);
  const Tile truncated = (x - remainder) / y;
  const Tile near = Select(FloorsLower(remainder, y), truncated - 1, truncated);
  // The division may have left it just off a whole number.
  const Tile below = RoughFloor(near);
  const Tile quotient = x / y;
  return Select(y == 0, quotient, CopySign(Select(near - below > 0.5, below + 1, below), quotient));
}

}  // namespace kiln::ascend
