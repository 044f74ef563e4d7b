#include "compiler/cpu/math/logarithm.h"

#include "compiler/cpu/math/avx512.h"

namespace kiln::cpu {
namespace {

// With x = 2^e (1 + f) and s = f / (2 + f), ln x = e ln 2 + 2 atanh s, and |s| < 0.172.

// (2 atanh s - 2 s) / s^3 in powers of s^2.
constexpr double kSingleSeries[] = {0.666667759, 0.399775535, 0.298721313};
constexpr double kDoubleSeries[] = {0.6666666666666735, 0.39999999999408636, 0.28571428743974786,
                                    0.2222219838757706, 0.18183575070267666, 0.1531374922720208,
                                    0.14799216004631705};
// (2 atanh s - 2 s - 2 s^3 / 3) / s^5 in powers of s^2.
constexpr double kExtendedSeries[] = {0.39999999999999974, 0.28571428571447044, 0.22222222217070176,
                                      0.1818181892709483,  0.15384553026790115, 0.13336464181581548,
                                      0.11671862429713435, 0.12013438550130291};

// ln x for a positive, finite x.
Vec FiniteLog(Vec x) {
  const auto [mantissa, e] = Decompose(x);
  const Vec f = mantissa - 1;
  const Vec s = f / (mantissa + 1);
  const Vec z = s * s;
  const Vec series = IsSingle(x) ? Polynomial(z, kSingleSeries) : Polynomial(z, kDoubleSeries);
  // 2 s = f - s f, which leaves the rounding of s to a small term.
  const Vec beyond_f = MulAdd(z, series, -f);
  const SplitLn2 ln2 = Ln2For(x);
  const Vec small = MulAdd(s, beyond_f, e * ln2.low);
  return MulAdd(e, ln2.high, f + small);
}

// `logarithm` where x is positive and finite, and ln x elsewhere.
Vec WithSpecialValues(Vec x, Vec logarithm) {
  const Vec not_positive = Select(x == 0, -kInfinity, x.Like(kNan));
  const Vec positive = Select(x == kInfinity, x, logarithm);
  return Select(x > 0, positive, not_positive);
}

}  // namespace

SplitLn2 Ln2For(Vec x) {
  if (IsSingle(x)) return {0x1.62e4p-1, 1.4286068203094173e-06};
  return {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
}

Vec Log(Vec x) { return IsAvx512Single(x) ? Avx512Log(x) : WithSpecialValues(x, FiniteLog(x)); }

Vec Log1p(Vec x) {
  const Vec sum = x + 1;
  const Vec lost = (x - (sum - 1)) / sum;
  const Vec logarithm = WithSpecialValues(sum, FiniteLog(sum) + lost);
  return Select(sum == 1, x, logarithm);
}

DoubleDouble ExtendedLog(Vec x) {
  const auto [mantissa, e] = Decompose(x);
  const Vec f = mantissa - 1;
  const DoubleDouble divisor = ExactSum(x.Like(2), f);
  const Vec quotient = f / divisor.high;
  const DoubleDouble restored = ExactProduct(quotient, divisor.high);
  const Vec remainder = f - restored.high - restored.low;
  const DoubleDouble s = {quotient, MulAdd(-quotient, divisor.low, remainder) / divisor.high};

  const DoubleDouble z = s * s;
  constexpr double kTwoThirdsError = 3.700743415417188e-17;
  DoubleDouble series = ExactSum(x.Like(2.0 / 3), z.high * Polynomial(z.high, kExtendedSeries));
  series.low = series.low + kTwoThirdsError;
  const DoubleDouble cubic = z * s * series;

  const SplitLn2 ln2 = Ln2For(x);
  const DoubleDouble atanh = ExactSum(s.high + s.high, cubic.high);
  const DoubleDouble sum = ExactSum(e * ln2.high, atanh.high);
  const Vec low = MulAdd(e, ln2.low, MulAdd(s.low, 2, cubic.low) + atanh.low + sum.low);
  const DoubleDouble result = ExactSum(sum.high, low);
  return {WithSpecialValues(x, result.high), result.low};
}

}  // namespace kiln::cpu
