#include "compiler/cpu/math/error_function.h"

#include "compiler/cpu/math/avx2.h"
#include "compiler/cpu/math/avx512.h"
#include "compiler/cpu/math/exponential.h"
#include "compiler/cpu/math/float_parts.h"
#include "compiler/series.h"

namespace kiln::cpu {
namespace {

// erf(x) / x - 1 in powers of x^2, for |x| <= 1.
constexpr double kDoubleNearZero[] = {
    0.12837916709551256,   -0.3761263890318341,     0.11283791670941375,    -0.026866170642801824,
    0.005223977604247748,  -0.0008548325860170378,  0.00012055291922882031, -1.4924686063555789e-05,
    1.644685636755409e-06, -1.6204473659908794e-07, 1.3703859843753076e-08, -7.767314878127648e-10};
// (1 + 2a) e^(a^2) erfc(a) in powers of a / (a + 4) - 1/2, for a up to the limits below.
constexpr double kDoubleScaledTail[] = {
    1.2329951186255526,    -0.2792422336811264,  0.06151860841042609,  0.5447764340381321,
    -1.6166250565692886,   2.9994507198752607,   -4.245143412983802,   4.757441992635,
    -4.146619873922438,    2.5763685234230373,   -0.7759610254008874,  -0.4080761706157074,
    0.6169656245027564,    -0.19988867355700182, -0.18406156254855838, 0.18708556397350576,
    0.02055972226423248,   -0.1075189685621588,  0.014486271019079566, 0.05325652119951164,
    -0.008440937591339123, -0.01759388187998224};
constexpr double kSingleUnderflow = 10.5;
constexpr double kDoubleUnderflow = 27.5;

// erfc(a) for a >= 0. It works in float64, where the square of a float32 is exact.
Vec Tail(Vec magnitude) {
  const bool single = IsSingle(magnitude);
  const Vec a =
      Convert(Minimum(magnitude, single ? kSingleUnderflow : kDoubleUnderflow), DType::kFloat64);
  const Vec u = a / (a + 4) - 0.5;
  const Vec scaled =
      single ? Polynomial(u, series::kErfScaledTail) : Polynomial(u, kDoubleScaledTail);
  const Vec factor = scaled / MulAdd(a, 2, 1);
  const Vec gaussian = single ? RoughExp(-a * a) : Exp(ExactProduct(-a, a));
  return Convert(gaussian * factor, magnitude.dtype());
}

Vec ErfNearZero(Vec x) {
  const Vec z = x * x;
  return MulAdd(
      x, IsSingle(x) ? Polynomial(z, series::kErfNearZero) : Polynomial(z, kDoubleNearZero), x);
}

}  // namespace

Vec Erf(Vec x) {
  if (IsAvx512Single(x)) return Avx512Erf(x);
  if (IsAvx2Single(x)) return Avx2Erf(x);
  const Vec a = Abs(x);
  const Vec near_zero = ErfNearZero(a);
  const Vec tail =
      IsSingle(x) ? RoughExp(Polynomial(Minimum(a, 4) - 1, series::kErfLogTail)) : Tail(a);
  const Vec near_one = 1 - tail;
  return CopySign(Select(a < 1, near_zero, near_one), x);
}

Vec Erfc(Vec x) {
  const Vec tail = Tail(Abs(x));
  const Vec mirrored = 2 - tail;
  const Vec far = Select(x < 0, mirrored, tail);
  const Vec near_zero = 1 - ErfNearZero(x);
  return Select(Abs(x) < 0.75, near_zero, far);
}

}  // namespace kiln::cpu
