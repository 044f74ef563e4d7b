#include "compiler/cpu/math/float_parts.h"

#include <cmath>
#include <cstdint>
#include <numbers>

namespace kiln::cpu {

Vec Polynomial(Vec x, absl::Span<const double> c) {
  Vec sum = c.back();
  for (size_t i = c.size() - 1; i > 0; --i) sum = MulAdd(sum, x, c[i - 1]);
  return sum;
}

Vec FlipSign(Vec x, Vec sign) {
  return Reinterpret(Bits(x) ^ (Bits(sign) & Bits(sign.Like(-0.0))), x.dtype());
}

Vec PowerOfTwo(Vec n) {
  return Reinterpret(Bits(n + (RoundingShift(n) + ExponentBias(n))) << FractionBits(n), n.dtype());
}

Vec ScaleByPowerOfTwo(Vec x, Vec n) {
  const Vec both = Bits(n + (RoundingShift(n) + 2 * ExponentBias(n)));
  const Vec half = both >> 1;
  const Vec partly = x * Reinterpret(half << FractionBits(x), x.dtype());
  return partly * Reinterpret((both - half) << FractionBits(x), x.dtype());
}

Decomposed Decompose(Vec x) {
  const int fraction_bits = FractionBits(x);
  const int bias = ExponentBias(x);
  const Vec subnormal = x < std::ldexp(1.0, 1 - bias);
  const Vec normal = Select(subnormal, x * std::ldexp(1.0, fraction_bits), x);
  // The offset carries into the exponent just when the mantissa reaches sqrt(2).
  const Vec lowest = Bits(x.Like(std::numbers::sqrt2 / 2));
  const Vec bits = Bits(normal) + (Bits(x.Like(1)) - lowest);
  const Vec mantissa = (bits & ((uint64_t{1} << fraction_bits) - 1)) + lowest;
  const double shift = RoundingShift(x);
  const Vec biased = Reinterpret((bits >> fraction_bits) | Bits(x.Like(shift)), x.dtype());
  return {Reinterpret(mantissa, x.dtype()),
          biased - Select(subnormal, shift + bias + fraction_bits, x.Like(shift + bias))};
}

DoubleDouble Split(Vec x) {
  const Vec high = Reinterpret(Bits(x) & -(1 << 26), x.dtype());
  return {high, x - high};
}

DoubleDouble ExactSum(Vec x, Vec y) {
  const Vec sum = x + y;
  return {sum, y - (sum - x)};
}

DoubleDouble ExactProduct(Vec x, Vec y) {
  const Vec product = x * y;
  if (HasFusedMulAdd(x.target())) return {product, MulAdd(x, y, -product)};
  // Dekker's method, on halves of 26 bits and a sign each so that all four products are exact.
  const auto halve = [](Vec whole) {
    const Vec scaled = whole * (0x1p27 + 1);
    const Vec high = scaled - (scaled - whole);
    return DoubleDouble{high, whole - high};
  };
  const DoubleDouble a = halve(x);
  const DoubleDouble b = halve(y);
  Vec error = a.high * b.high - product;
  error = MulAdd(a.high, b.low, error);
  error = MulAdd(a.low, b.high, error);
  return {product, MulAdd(a.low, b.low, error)};
}

DoubleDouble operator*(DoubleDouble x, DoubleDouble y) {
  const DoubleDouble product = ExactProduct(x.high, y.high);
  return {product.high, MulAdd(x.high, y.low, MulAdd(x.low, y.high, product.low))};
}

}  // namespace kiln::cpu
