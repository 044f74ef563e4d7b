// What the elementary functions are built from, for float32 and float64 alike.

#ifndef KILN_COMPILER_CPU_MATH_FLOAT_PARTS_H_
#define KILN_COMPILER_CPU_MATH_FLOAT_PARTS_H_

#include <limits>

#include "absl/types/span.h"
#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline bool IsSingle(Vec x) { return x.dtype() == DType::kFloat32; }
inline int FractionBits(Vec x) { return IsSingle(x) ? 23 : 52; }
inline int ExponentBias(Vec x) { return IsSingle(x) ? 127 : 1023; }

// Adding this to a number of far smaller magnitude rounds it to an integer, which then lies in the
// low bits of the sum.
inline double RoundingShift(Vec x) { return IsSingle(x) ? 0x1.8p23 : 0x1.8p52; }

// c[0] + c[1] x + c[2] x^2 + ...
//
// Every table of coefficients in this folder is a minimax fit: Remez exchange in 50-digit
// arithmetic over the interval that the table states, weighted by the relative error of the
// function's final result. Where the interval starts at zero, the low coefficients were rounded one
// at a time and the rest fitted again.
Vec Polynomial(Vec x, absl::Span<const double> c);

// x with its sign flipped where `sign` has its sign bit set.
Vec FlipSign(Vec x, Vec sign);

// 2^n, for a whole n whose power is a normal number.
Vec PowerOfTwo(Vec n);
// x * 2^n, for x near 1 and a whole n of up to twice that range. It rounds once.
Vec ScaleByPowerOfTwo(Vec x, Vec n);

// A positive, finite number as mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2)).
struct Decomposed {
  Vec mantissa;
  Vec exponent;
};
Decomposed Decompose(Vec x);

// A float64 as the sum of two, the second far the smaller.
struct DoubleDouble {
  Vec high;
  Vec low;
};
// The leading 27 bits of x, and the rest.
DoubleDouble Split(Vec x);
// x + y without error, if x is zero or has the larger exponent.
DoubleDouble ExactSum(Vec x, Vec y);
// x * y to about 100 bits.
DoubleDouble ExactProduct(Vec x, Vec y);
DoubleDouble operator*(DoubleDouble x, DoubleDouble y);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_FLOAT_PARTS_H_
