// Elementary functions of float32. The chip has exp, log, sqrt and division; the vendor's compiler
// builds the others from them too loosely for docs/numerics.md, so these are Kiln's own. They do
// without float64 and fused products, which the chip lacks.

#ifndef KILN_COMPILER_ASCEND_FUNCTIONS_H_
#define KILN_COMPILER_ASCEND_FUNCTIONS_H_

#include <limits>
#include <span>

#include "compiler/ascend/tile.h"

namespace kiln::ascend {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline Tile Exp(const Tile& x) { return Apply("math.exp", {x}); }
inline Tile Log(const Tile& x) { return Apply("math.log", {x}); }
inline Tile Sqrt(const Tile& x) { return Apply("math.sqrt", {x}); }
// It may lose the sign of a zero.
inline Tile RoughFloor(const Tile& x) { return Apply("math.floor", {x}); }
inline Tile Bits(const Tile& x) { return Convert("arith.bitcast", x, DType::kInt32); }
inline Tile FloatFromBits(const Tile& x) { return Convert("arith.bitcast", x, DType::kFloat32); }

// float_parts.cc

// A number as the sum of two.
struct Pair {
  Tile high;
  Tile low;
};

// Lowest power first.
Tile Polynomial(const Tile& x, std::span<const double> coefficients);
Tile CopySign(const Tile& magnitude, const Tile& sign);
// Into parts of 12 bits, whose products are exact.
Pair Split(const Tile& x);
// The rounded result and its error.
Pair ExactSum(const Tile& a, const Tile& b);
Pair ExactProduct(const Tile& a, const Tile& b);

// A positive, finite number as mantissa * 2^exponent, with the mantissa in [least, 2 * least).
struct Decomposed {
  Tile mantissa;
  Tile exponent;
};
Decomposed Decompose(const Tile& x, float least);

Tile Round(const Tile& x);
Tile Mod(const Tile& x, const Tile& y);
Tile FloorMod(const Tile& x, const Tile& y);
Tile FloorDiv(const Tile& x, const Tile& y);

// exponential.cc

Tile Expm1(const Tile& x);
Tile Log1p(const Tile& x);
Tile Tanh(const Tile& x);
Tile Sigmoid(const Tile& x);
Tile Erf(const Tile& x);
Tile Erfc(const Tile& x);
Tile Pow(const Tile& x, const Tile& y);

// trigonometry.cc

Tile Sin(const Tile& x);
Tile Cos(const Tile& x);
Tile Atan(const Tile& x);

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_FUNCTIONS_H_
