#include "compiler/cpu/math/power.h"

#include <cmath>
#include <optional>

#include "compiler/cpu/math/exponential.h"
#include "compiler/cpu/math/float_parts.h"
#include "compiler/cpu/math/logarithm.h"
#include "compiler/cpu/math/rounding.h"

namespace kiln::cpu {
namespace {

// Unlike sqrt, pow takes -0 to 0 and -infinity to infinity.
Vec Root(Vec x) { return Abs(Sqrt(Select(x == -kInfinity, kInfinity, x))); }

// x^(halves / 2) for a positive count, by squaring.
Vec PowByHalves(Vec x, int halves) {
  std::optional<Vec> power;
  if (halves % 2 == 1) {
    power = Root(x);
    x = Abs(x);
  }
  for (int bits = halves / 2; bits > 0; bits /= 2) {
    if (bits % 2 == 1) power = power ? *power * x : x;
    if (bits > 1) x = x * x;
  }
  return *power;
}

// The exponents that a few instructions serve, special values included.
std::optional<Vec> PowByConstant(Vec x, long double y) {
  const auto square = [](Vec base) { return base * base; };
  if (y == 0) return x.Like(1);
  if (y == 1) return x;
  if (y == 2) return square(x);
  if (y == 3) return square(x) * x;
  if (y == 4) return square(square(x));
  if (y == -1) return 1 / x;
  if (y == -2) return square(1 / x);
  if (y == 0.5) return Root(x);
  if (y == -0.5) return 1 / Root(x);
  // In float64 the roundings of a longer chain do not show.
  const long double halves = std::abs(2 * y);
  if (!IsSingle(x) || halves > 128 || halves != std::floor(halves)) return std::nullopt;
  const Vec power = PowByHalves(Convert(x, DType::kFloat64), static_cast<int>(halves));
  return Convert(y < 0 ? 1 / power : power, DType::kFloat32);
}

// e^(y ln a). The exponential magnifies the logarithm's error, so that is taken to more bits.
Vec PositivePow(Vec a, Vec y) {
  // Beyond this only a = 1 gives a finite, non-zero result, and it must not meet an infinity.
  y = Clamp(y, -0x1p70, 0x1p70);
  if (IsSingle(a)) {
    const Vec logarithm = Log(Convert(a, DType::kFloat64));
    const Vec exponent = Clamp(logarithm * Convert(y, DType::kFloat64), -200, 200);
    return Convert(RoughExp(exponent), DType::kFloat32);
  }
  const DoubleDouble logarithm = ExtendedLog(a);
  const DoubleDouble product = ExactProduct(logarithm.high, y);
  return Exp(DoubleDouble{product.high, MulAdd(logarithm.low, y, product.low)});
}

}  // namespace

Vec Pow(Vec x, Vec y) {
  if (const auto exponent = y.AsConstant()) {
    if (const auto power = PowByConstant(x, *exponent)) return *power;
  }
  const Vec magnitude = PositivePow(Abs(x), y);
  const Vec whole = Round(y) == y;
  const Vec half = y * 0.5;
  const Vec odd = whole & (Round(half) != half);
  const Vec power = Select(odd, CopySign(magnitude, x), magnitude);
  const Vec negative = x < 0;
  const Vec finite_negative = negative & (x != -kInfinity);
  const Vec real = Select(finite_negative & !whole, kNan, power);
  return Select(y == 0, 1, Select(x == 1, 1, real));
}

}  // namespace kiln::cpu
