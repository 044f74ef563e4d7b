#include "compiler/cpu/math/exponential.h"

#include <numbers>

#include "compiler/cpu/math/avx512.h"
#include "compiler/cpu/math/logarithm.h"

namespace kiln::cpu {
namespace {

// (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2.
constexpr double kSingleSeries[] = {0.49999997, 0.166665435, 0.0416672006, 0.00836659502,
                                    0.00138825353};
constexpr double kDoubleSeries[] = {0.5,
                                    0.16666666666666677,
                                    0.041666666666666505,
                                    0.008333333333321593,
                                    0.0013888888888962888,
                                    0.00019841269886253628,
                                    2.48015871716513e-05,
                                    2.7557244050340288e-06,
                                    2.755740322501152e-07,
                                    2.510910255389011e-08,
                                    2.087521822285544e-09};

// An argument as n ln 2 + r, with n whole and r as small as can be.
struct Reduced {
  Vec n;
  Vec r;
};

Reduced Reduce(Vec x) {
  const Vec n = MulAdd(x, std::numbers::log2e, RoundingShift(x)) - RoundingShift(x);
  const SplitLn2 ln2 = Ln2For(x);
  return {n, MulAdd(n, -ln2.low, MulAdd(n, -ln2.high, x))};
}

// e^r - 1 for a reduced argument.
Vec ReducedExpm1(Vec r, DType accuracy) {
  const Vec series =
      accuracy == DType::kFloat32 ? Polynomial(r, kSingleSeries) : Polynomial(r, kDoubleSeries);
  return MulAdd(r * r, series, r);
}

// Where ScaleByPowerOfTwo's range ends. At the low end its factors are zeros, so a masked logit
// causes no underflow, which processors take tens of cycles over.
double Saturation(Vec x) { return IsSingle(x) ? 176 : 1418; }

Vec Rebuild(Reduced x) { return ScaleByPowerOfTwo(ReducedExpm1(x.r, x.r.dtype()) + 1, x.n); }

// (e^x - 1) / 2^halvings, where that power of two keeps e^x in range.
Vec ScaledExpm1(Vec x, int halvings) {
  const auto [n, r] = Reduce(x);
  const Vec scale = PowerOfTwo(halvings == 0 ? n : n - halvings);
  const Vec offset = scale - 1.0 / (1 << halvings);
  return MulAdd(scale, ReducedExpm1(r, x.dtype()), offset);
}

}  // namespace

Vec Exp(Vec x) {
  if (IsAvx512Single(x)) return Avx512Exp(x);
  return Rebuild(Reduce(Clamp(x, -Saturation(x), Saturation(x))));
}

Vec Exp(DoubleDouble x) {
  const double limit = Saturation(x.high);
  const auto [n, r] = Reduce(Clamp(x.high, -limit, limit));
  return Rebuild({n, r + Select(Abs(x.high) < limit, x.low, 0)});
}

Vec RoughExp(Vec x) {
  const auto [n, r] = Reduce(x);
  const Vec scale = PowerOfTwo(n);
  return MulAdd(scale, ReducedExpm1(r, DType::kFloat32), scale);
}

Vec Expm1(Vec x) {
  const Vec quarter = ScaledExpm1(Clamp(x, -50, IsSingle(x) ? 89 : 710), 2);
  return Select(Abs(x) < 0x1p-60, x, quarter * 4);
}

Vec Tanh(Vec x) {
  if (IsAvx512Single(x)) return Avx512Tanh(x);
  const Vec a = Minimum(Abs(x), 20);
  const Vec growth = ScaledExpm1(a + a, 0);
  return CopySign(growth / (growth + 2), x);
}

// Unlike 1 / (1 + e^-x), this form reaches the subnormal results.
Vec Sigmoid(Vec x) {
  const Vec bounded = Clamp(x, -Saturation(x), 40);
  const Vec odds = IsAvx512Single(x) ? Avx512BoundedExp(bounded) : Rebuild(Reduce(bounded));
  return odds / (odds + 1);
}

}  // namespace kiln::cpu
