#include "compiler/cpu/math/trigonometry.h"

#include <numbers>

#include "compiler/cpu/math/float_parts.h"
#include "compiler/cpu/math/large_angle.h"
#include "compiler/series.h"

namespace kiln::cpu {
namespace {

// (sin r / r - 1) / r^2 and (cos r - 1) / r^2 in powers of r^2, for |r| <= pi/4.
constexpr double kDoubleSine[] = {-0.16666666666666632,    0.008333333333322484,
                                  -0.0001984126982985043,  2.7557313703450933e-06,
                                  -2.5050759540480682e-08, 1.5896860641903549e-10};
constexpr double kDoubleCosine[] = {-0.5,
                                    0.041666666666666595,
                                    -0.0013888888888873338,
                                    2.4801587288996523e-05,
                                    -2.755731421489196e-07,
                                    2.0875705041336083e-09,
                                    -1.1358727994449044e-11};
// (atan t / t - 1) / t^2 in powers of t^2, for |t| <= 1.
constexpr double kDoubleArctangent[] = {
    -0.3333333333333307,    0.19999999999951748,   -0.14285714282586645,    0.11111111007236814,
    -0.09090907004491379,   0.07692279829887526,   -0.06666403746983453,    0.05880524472135104,
    -0.0525349649296167,    0.04722221038597496,   -0.04218839685553815,    0.036633383660549926,
    -0.02988760733281952,   0.021961320721289375,  -0.013874839514934158,   0.0071756385844200235,
    -0.0028727443547361072, 0.0008264932692624583, -0.00015099564125879068, 1.3095986688551605e-05};

// pi/2 in pieces of 33 bits, whose products with the quadrant of any but a large angle are exact.
constexpr double kHalfPi[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                              0x1.b839a252049c1p-104};

// Reduces a non-negative angle, in float64 whatever its type.
ReducedAngle Reduce(Vec angle) {
  const Vec wide = Convert(angle, DType::kFloat64);
  const Vec shifted = MulAdd(wide, 2 / std::numbers::pi, RoundingShift(wide));
  const Vec n = shifted - RoundingShift(wide);
  Vec offset = MulAdd(n, -kHalfPi[0], wide);
  if (IsSingle(angle)) {
    offset = MulAdd(n, -(kHalfPi[1] + kHalfPi[2]), offset);
  } else {
    for (int i = 1; i < 4; ++i) offset = MulAdd(n, -kHalfPi[i], offset);
  }
  const auto narrow = [&](ReducedAngle reduced) -> VecTuple {
    return {Convert(reduced.offset, angle.dtype()), Convert(reduced.quadrant, Bits(angle).dtype())};
  };
  const VecTuple usual = narrow({offset, Bits(shifted)});
  const Vec finite = angle < kInfinity;
  const VecTuple reduced = SelectRarely(
      finite & (angle >= kLargeAngle), [&] { return narrow(ReduceLargeAngle(wide)); }, usual);
  return {reduced[0], reduced[1]};
}

Vec Sine(ReducedAngle angle) {
  const auto [r, quadrant] = angle;
  const Vec z = r * r;
  const Vec odd = IsSingle(r) ? Polynomial(z, series::kSine) : Polynomial(z, kDoubleSine);
  const Vec even = IsSingle(r) ? Polynomial(z, series::kCosine) : Polynomial(z, kDoubleCosine);
  const Vec sine = MulAdd(r * z, odd, r);
  const Vec cosine = MulAdd(z, even, 1);
  const Vec sign = Reinterpret(quadrant << (8 * ByteSize(r.dtype()) - 2), r.dtype());
  return FlipSign(Select((quadrant & 1) == 0, sine, cosine), sign);
}

}  // namespace

Vec Sin(Vec x) { return FlipSign(Sine(Reduce(Abs(x))), x); }

Vec Cos(Vec x) {
  const auto [offset, quadrant] = Reduce(Abs(x));
  return Sine({offset, quadrant + 1});
}

Vec Atan(Vec x) {
  const Vec a = Abs(x);
  const Vec steep = a > 1;
  const Vec t = Select(steep, 1 / a, a);
  const Vec z = t * t;
  const Vec series =
      IsSingle(x) ? Polynomial(z, series::kArctangent) : Polynomial(z, kDoubleArctangent);
  const Vec angle = MulAdd(t * z, series, t);
  return CopySign(Select(steep, std::numbers::pi / 2 - angle, angle), x);
}

}  // namespace kiln::cpu
