#include <numbers>
#include <optional>

#include "compiler/ascend/functions.h"
#include "compiler/series.h"

namespace kiln::ascend {
namespace {

// (e^x - 1 - x) / x^2, for |x| <= 1.
constexpr double kExpm1[] = {1.0 / 2,    1.0 / 6,     1.0 / 24,     1.0 / 120,     1.0 / 720,
                             1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800};
// (tanh x / x - 1) / x^2 in powers of x^2, for |x| <= 0.75.
constexpr double kTanh[] = {-0.333333238, 0.133328855,    -0.0539070391,
                            0.0214999797, -0.00773130453, 0.00177992467};
// (2 atanh s - 2 s - 2 s^3 / 3) / s^5 in powers of s^2, for |s| < 0.172.
constexpr double kAtanh[] = {2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13};

// x + x * small, which keeps the sign of a zero as long as small > -1.
Tile Grown(const Tile& x, const Tile& small) { return x * (small + 1); }

Tile ErfNearZero(const Tile& x) { return x * Polynomial(x * x, series::kErfNearZero) + x; }

// erfc(a) for a >= 0.
Tile Tail(const Tile& magnitude) {
  const Tile a = Minimum(magnitude, 10.5);
  const Tile factor = Polynomial(a / (a + 4) - 0.5, series::kErfScaledTail) / (a + a + 1);
  const Pair square = ExactProduct(a, a);
  return Exp(-square.high) * (factor - factor * square.low);
}

// ln x to about 32 bits, for a positive, finite x. With x = 2^e (1 + f) and s = f / (2 + f), it is
// e ln 2 + 2 atanh s.
Pair ExtendedLog(const Tile& x) {
  constexpr double kLn2High = 0x1.62e4p-1;
  constexpr float kTwoThirds = 2.0F / 3;
  const auto [mantissa, e] = Decompose(x, std::numbers::sqrt2_v<float> / 2);
  const Tile f = mantissa - 1;
  const Pair divisor = ExactSum(f, f.Like(2));
  const Tile s = f / divisor.high;
  const Pair restored = ExactProduct(s, divisor.high);
  const Tile s_low = (f - restored.high - restored.low - s * divisor.low) / divisor.high;

  const Pair square = ExactProduct(s, s);
  const Pair cube = ExactProduct(square.high, s);
  const Tile beyond = square.high * Polynomial(square.high, kAtanh) + (2.0 / 3 - kTwoThirds);
  const Pair atanh = ExactSum(s + s, cube.high * kTwoThirds);
  const Tile atanh_low = (cube.low + square.low * s) * kTwoThirds + cube.high * beyond +
                         s_low * (square.high + 1) * 2 + atanh.low;
  const Pair sum = ExactSum(e * kLn2High, atanh.high);
  return ExactSum(sum.high, e * (std::numbers::ln2 - kLn2High) + atanh_low + sum.low);
}

// e^(y ln a). The exponential magnifies the logarithm's error, so that is taken to more bits.
Tile PositivePow(const Tile& a, const Tile& unbounded) {
  // Beyond this only a = 1 gives a finite, non-zero result, and it must not meet an infinity.
  const Tile y = Minimum(Maximum(unbounded, -0x1p70), 0x1p70);
  const Pair logarithm = ExtendedLog(a);
  const Pair product = ExactProduct(logarithm.high, y);
  const Pair exponent = ExactSum(product.high, logarithm.low * y + product.low);
  const Tile rough = Exp(exponent.high);
  const Tile power = Select(rough < kInfinity, rough * exponent.low + rough, rough);
  return Select((a > 0) & (a < kInfinity), power, Exp(Log(a) * y));
}

// The exponents that a few instructions serve, special values included.
std::optional<Tile> PowByConstant(const Tile& x, double y) {
  if (y == 0.5 || y == -0.5) {
    // Unlike sqrt, pow takes -0 to 0 and -infinity to infinity.
    const Tile root = Abs(Sqrt(Select(x == -kInfinity, kInfinity, x)));
    return y > 0 ? root : 1 / root;
  }
  if (y < -2 || y > 4 || y != static_cast<int>(y)) return std::nullopt;
  const Tile base = y < 0 ? 1 / x : x;
  Tile power = y == 0 ? x.Like(1) : base;
  for (int i = 1; i < (y < 0 ? -y : y); ++i) power = power * base;
  return power;
}

}  // namespace

Tile Expm1(const Tile& x) {
  const Tile near_zero = Grown(x, x * Polynomial(x, kExpm1));
  return Select(Abs(x) < 1, near_zero, Exp(x) - 1);
}

Tile Log1p(const Tile& x) {
  const Tile sum = x + 1;
  const Tile logarithm = Log(sum);
  const Tile lost = (x - (sum - 1)) / sum;
  return Select(sum == 1, x, Select(Abs(logarithm) < kInfinity, logarithm + lost, logarithm));
}

Tile Tanh(const Tile& x) {
  const Tile z = x * x;
  const Tile near_zero = Grown(x, z * Polynomial(z, kTanh));
  const Tile a = Abs(x);
  const Tile near_one = -2 / (Exp(a + a) + 1) + 1;
  return Select(a < 0.75, near_zero, Select(x < 0, -near_one, near_one));
}

// Unlike 1 / (1 + e^-x), this form reaches the subnormal results.
Tile Sigmoid(const Tile& x) {
  const Tile odds = Exp(Minimum(x, 40));
  return odds / (odds + 1);
}

Tile Erf(const Tile& x) {
  const Tile a = Abs(x);
  const Tile below_one = Exp(Polynomial(Minimum(a, 4) - 1, series::kErfLogTail)) - 1;
  const Tile far = Select(x < 0, below_one, -below_one);
  return Select(a < 1, ErfNearZero(x), far);
}

Tile Erfc(const Tile& x) {
  const Tile tail = Tail(Abs(x));
  const Tile far = Select(x < 0, 2 - tail, tail);
  return Select(Abs(x) < 0.5, 1 - ErfNearZero(x), far);
}

Tile Pow(const Tile& x, const Tile& y) {
  if (y.constant) {
    if (const std::optional<Tile> power = PowByConstant(x, *y.constant)) return *power;
  }
  const Tile magnitude = PositivePow(Abs(x), y);
  const Tile whole = RoughFloor(y) == y;
  const Tile half = y * 0.5;
  const Tile odd = whole & (RoughFloor(half) != half) & (Abs(y) >= 1);
  const Tile power = Select(odd, CopySign(magnitude, x), magnitude);
  const Tile real = Select((x < 0) & (x > -kInfinity) & !whole, kNan, power);
  return Select((y == 0) | (x == 1), 1, real);
}

}  // namespace kiln::ascend
