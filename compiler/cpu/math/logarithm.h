#ifndef KILN_COMPILER_CPU_MATH_LOGARITHM_H_
#define KILN_COMPILER_CPU_MATH_LOGARITHM_H_

#include "compiler/cpu/math/float_parts.h"
#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

Vec Log(Vec x);
Vec Log1p(Vec x);

// ln x for a float64, to about 65 bits. Where the result is not finite, `low` means nothing.
DoubleDouble ExtendedLog(Vec x);

// ln 2 in two parts, the first so short that its product with any exponent of x's type is exact.
struct SplitLn2 {
  double high;
  double low;
};
SplitLn2 Ln2For(Vec x);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_LOGARITHM_H_
