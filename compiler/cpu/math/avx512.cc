#include "compiler/cpu/math/avx512.h"

#include <array>
#include <numbers>

#include "compiler/cpu/math/float_parts.h"

namespace kiln::cpu {
namespace {

using Table = std::array<float, 32>;

Vec AllLanes(Vec x) { return x.Immediate(DType::kInt16, -1); }
Vec Mode(Vec x, int mode) { return x.Immediate(DType::kInt32, mode); }
Vec UsualRounding(Vec x) { return Mode(x, 4); }
Vec RoundTowardZero(Vec x) { return Mode(x, 11); }

// The entries that the low five bits of `index` name.
Vec Lookup(const Table& table, Vec index) {
  const absl::Span<const float> entries(table);
  return Intrinsic("llvm.x86.avx512.vpermi2var.ps.512",
                   {index.WithLanes(entries.first(16)), Reinterpret(index, DType::kInt32),
                    index.WithLanes(entries.last(16))});
}

// Adding this rounds to a multiple of 2^-bits, and leaves the multiplier in the low bits.
constexpr double GridShift(int bits) { return 0x1.8p23 / (1 << bits); }

// x less the nearest multiple of 2^-bits.
Vec OffsetFromGrid(Vec x, int bits) {
  return Intrinsic("llvm.x86.avx512.mask.reduce.ps.512",
                   {x, Mode(x, bits << 4 | 8), x, AllLanes(x), UsualRounding(x)});
}

// e^x = 2^floor(n) 2^(n - floor(n)) e^r, where n is x / ln 2 rounded to 32nds.
Vec TableExp(Vec x, Vec rounding) {
  // 2^(j/32).
  static constexpr Table kPowers = {
      1,          1.0218972,  1.04427373, 1.06714046, 1.09050775, 1.1143868,  1.13878858,
      1.1637249,  1.18920708, 1.21524739, 1.24185777, 1.26905096, 1.29683959, 1.32523668,
      1.35425556, 1.38390994, 1.41421354, 1.44518077, 1.47682619, 1.50916445, 1.54221082,
      1.5759809,  1.61049032, 1.64575553, 1.68179286, 1.71861935, 1.75625217, 1.79470909,
      1.8340081,  1.87416768, 1.91520655, 1.95714414};
  // (e^r - 1) / r for |r| <= ln 2 / 64.
  static constexpr double kSeries[] = {1.00001466, 0.500003934};
  constexpr double kLn2High = std::numbers::ln2_v<float>;
  const Vec shifted = MulAdd(x, std::numbers::log2e, GridShift(5));
  const Vec n = shifted - GridShift(5);
  const Vec r = MulAdd(n, kLn2High - std::numbers::ln2, MulAdd(n, -kLn2High, x));
  const Vec power = Lookup(kPowers, shifted);
  const Vec mantissa = Intrinsic("llvm.x86.avx512.vfmadd.ps.512",
                                 {power * r, Polynomial(r, kSeries), power, rounding});
  return Intrinsic("llvm.x86.avx512.mask.scalef.ps.512",
                   {mantissa, n, mantissa, AllLanes(x), UsualRounding(x)});
}

}  // namespace

// There is no clamp. For an infinite n, r is NaN, which vscalefps turns into 0 or infinity. For a
// huge n, r is noise, but the quadratic is positive everywhere and rounding toward zero keeps it
// finite, so that the scaling alone decides.
Vec Avx512Exp(Vec x) { return TableExp(x, RoundTowardZero(x)); }

Vec Avx512BoundedExp(Vec x) { return TableExp(x, UsualRounding(x)); }

// ln(2^e m) = e ln 2 - ln c + ln(m c), where c is near 1/m for each 32nd of [1, 2). The exponent
// and mantissa instructions deal with zero, subnormals, infinity and negative numbers.
Vec Avx512Log(Vec x) {
  // The ends are 1 and 1/2, so that nothing cancels around x = 1. The others were searched for
  // among their neighbours, to have logarithms that float32 holds almost exactly.
  static constexpr Table kReciprocals = {
      1,           0.955205977, 0.927554011, 0.901390612, 0.876695096, 0.853315651, 0.831168473,
      0.810126841, 0.790123403, 0.771102011, 0.752955198, 0.735614419, 0.719100893, 0.703313053,
      0.688189864, 0.673683286, 0.659810841, 0.64648056,  0.633663177, 0.62136817,  0.609541059,
      0.59811312,  0.587171257, 0.576568902, 0.566388249, 0.556506097, 0.547007143, 0.537820876,
      0.528907716, 0.520341039, 0.512016654, 0.5};
  // -ln c. From sqrt(2) up, the entries include the rounding error of ln 2, which e = -1 removes.
  static constexpr Table kLogarithms = {
      0,           0.0458282791, 0.0752042532, 0.103816584, 0.131596014, 0.158625752, 0.18492277,
      0.210564449, 0.235566139,  0.259934604,  0.283749551, 0.307049185, 0.329753608, 0.351953179,
      0.373690516, 0.394995183,  0.415802091,  0.436212152, 0.456237733, 0.475831509, 0.49504897,
      0.513975382, 0.532438755,  0.550660431,  0.568475485, 0.586077154, 0.603293419, 0.620229721,
      0.636941314, 0.653270841,  0.669398129,  0.693147182};
  // ln(1 + r) / r on [-1/64, 1/32].
  static constexpr double kSeries[] = {1, -0.500001192, 0.333366305, -0.2439778};
  constexpr int kFromOneToTwoAndNanIfNegative = 0b1100;
  const Vec m =
      Intrinsic("llvm.x86.avx512.mask.getmant.ps.512",
                {x, Mode(x, kFromOneToTwoAndNanIfNegative), x, AllLanes(x), UsualRounding(x)});
  const Vec e =
      Intrinsic("llvm.x86.avx512.mask.getexp.ps.512", {x, x, AllLanes(x), UsualRounding(x)});
  const Vec index = Bits(m) >> 18;
  const Vec r = MulAdd(m, Lookup(kReciprocals, index), -1);
  const Vec coarse = MulAdd(e, std::numbers::ln2, Lookup(kLogarithms, index));
  return MulAdd(Polynomial(r, kSeries), r, coarse);
}

// tanh(g + r) = (t q + r) / (q + t r), where g is a multiple of 1/2, t = tanh g and q = r coth r.
Vec Avx512Tanh(Vec x) {
  // tanh(j/2).
  static constexpr Table kGrid = {0,           0.462117165, 0.761594176, 0.905148268, 0.964027584,
                                  0.986614287, 0.995054781, 0.998177886, 0.999329329, 0.999753237,
                                  0.999909222, 0.999966621, 0.999987721, 0.99999547,  0.999998331,
                                  0.999999404, 0.999999762, 0.99999994,  0.99999994,  1};
  // r coth r in powers of r^2, for |r| <= 1/4.
  static constexpr double kSeries[] = {1, 0.333329827, -0.0220397301};
  const Vec a = Minimum(Abs(x), 9.5);
  const Vec t = Lookup(kGrid, a + GridShift(1));
  const Vec r = OffsetFromGrid(a, 1);
  const Vec q = Polynomial(r * r, kSeries);
  const Vec numerator = MulAdd(t, q, r);
  return CopySign(numerator / MulAdd(t, r, q), x);
}

// A quartic around each multiple of 1/8.
Vec Avx512Erf(Vec x) {
  // Entry j of table k is the coefficient of r^k in erf(j/8 + r), for |r| <= 1/16.
  static constexpr Table kSeries[] = {
      {0,           0.140316203, 0.276326388, 0.404116899,
       0.520499885, 0.623240888, 0.711155653, 0.784075081,
       0.842700779, 0.888388216, 0.92290014,  0.948170066,
       0.966105163, 0.978443742, 0.986671686, 0.99199003,
       0.995322287, 0.997345984, 0.998537302, 0.999217033,
       0.999593019, 0.999794602, 0.999899387, 0.999952137,
       0.999977887, 0.999990106, 0.999995708, 0.999998212,
       0.999999285, 0.999999702, 0.999999881, 1},
      {1.12837911,     1.11088479,     1.06001377,     0.980352581,
       0.87878257,     0.763499677,    0.642931342,    0.524745345,
       0.415107816,    0.31827426,     0.236521348,    0.170359924,
       0.118930362,    0.0804722682,   0.0527749658,   0.0335457735,
       0.0206669234,   0.0123407608,   0.00714226812,  0.00400643796,
       0.002178255,    0.00114785496,  0.000586264068, 0.000290220109,
       0.000139248194, 6.47559209e-05, 2.9187524e-05,  1.27509566e-05,
       5.3990334e-06,  2.21573055e-06, 8.81344135e-07, 0},
      {2.19020094e-05,  -0.138853684,    -0.265000641,    -0.367630839,
       -0.43939057,     -0.477186948,    -0.482198298,    -0.459152102,
       -0.415107757,    -0.358058512,    -0.295651734,    -0.234244972,
       -0.178395659,    -0.130767599,    -0.0923563465,   -0.062898472,
       -0.0413339734,   -0.026224222,    -0.0160701852,   -0.00951534975,
       -0.00544567918,  -0.00301314704,  -0.00161224382,  -0.00083439349,
       -0.000417750882, -0.000202365802, -9.48613742e-05, -4.30354812e-05,
       -1.88971189e-05, -8.03226612e-06, -3.30515377e-06, 0},
      {-0.37735635,    -0.35822317,    -0.308782071,   -0.234655082,
       -0.146428376,   -0.0558054447,  0.026529137,    0.0925957114,
       0.138031602,    0.16215305,     0.16730547,     0.157788217,
       0.138679311,    0.114830151,    0.0901894495,   0.0674969628,
       0.0482868068,   0.033098381,    0.0217765793,   0.013771344,
       0.00837997068,  0.00491103576,  0.00277385837,  0.00151091267,
       0.000794072461, 0.00040284259,  0.000197345493, 9.33847768e-05,
       4.26976912e-05, 1.88677295e-05, 8.0596601e-06,  0},
      {0.0216062665,    0.066837877,     0.126094982,     0.166024685,
       0.182714835,     0.176244751,     0.150592193,     0.112405196,
       0.0692733005,    0.0281133056,    -0.00599829014,  -0.0303450897,
       -0.0444682837,   -0.049620416,    -0.048042994,    -0.0422334187,
       -0.0344423614,   -0.026373066,    -0.0191026442,   -0.0131537961,
       -0.00864085183,  -0.00542912353,  -0.00326905283,  -0.00188928656,
       -0.00104927144,  -0.000560561602, -0.000288310519, -0.000142855672,
       -6.82318059e-05, -3.14300196e-05, -1.39687445e-05, 0}};
  const Vec a = Minimum(Abs(x), 31.0 / 8);
  const Vec index = a + GridShift(3);
  const Vec r = OffsetFromGrid(a, 3);
  Vec sum = Lookup(kSeries[4], index);
  for (int k = 3; k >= 0; --k) sum = MulAdd(sum, r, Lookup(kSeries[k], index));
  return CopySign(sum, x);
}

}  // namespace kiln::cpu
