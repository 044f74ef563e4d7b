#include "compiler/cpu/math/avx2.h"

#include "compiler/cpu/math/float_parts.h"

namespace kiln::cpu {

// A polynomial of degree 6 around each multiple of 17/32.
Vec Avx2Erf(Vec x) {
  constexpr double kSpacing = 17.0 / 32;
  // Entry j of table k is the coefficient of r^k in erf(17j/32 + r), for |r| <= 17/64.
  static constexpr float kSeries[][8] = {
      {0, 0.547528446, 0.867058277, 0.975797713, 0.997345984, 0.999827683, 0.999993443,
       0.999999881},
      {1.12837923, 0.85091418, 0.364903331, 0.0889876038, 0.0123408204, 0.000973238086,
       4.36471018e-05, 1.1133759e-06},
      {-1.13708393e-05, -0.452047914, -0.387710869, -0.141823664, -0.0262268763, -0.00258183805,
       -0.00013760291, -1.05089584e-05},
      {-0.375764757, -0.123569921, 0.152940691, 0.121046394, 0.0330400988, 0.00425277418,
       0.000280869368, 9.83485279e-06},
      {-0.00412586378, 0.183467939, 0.048029419, -0.0491749309, -0.0262821354, -0.00490641687,
       -0.000456525973, 0.000222588613},
      {0.133182824, -0.000997850439, -0.0647604838, -0.00564016262, 0.0123337414, 0.00386107294,
       0.000443653844, 2.44459679e-05},
      {-0.0422538295, -0.0475533083, 0.0095768366, 0.0156989656, -0.00234880904, -0.00102759118,
       0.00014447578, -0.00228330726},
  };
  const Vec a = Minimum(Abs(x), 3.97);
  const Vec shifted = MulAdd(a, 1 / kSpacing, RoundingShift(x));
  const Vec r = MulAdd(shifted - RoundingShift(x), -kSpacing, a);
  const Vec index = Reinterpret(shifted, DType::kInt32);
  const auto coefficient = [&](int k) {
    return Intrinsic("llvm.x86.avx2.permps", {x.WithLanes(kSeries[k]), index});
  };
  Vec sum = coefficient(6);
  for (int k = 5; k >= 0; --k) sum = MulAdd(sum, r, coefficient(k));
  return CopySign(sum, x);
}

}  // namespace kiln::cpu
