#ifndef KILN_COMPILER_CPU_MATH_LARGE_ANGLE_H_
#define KILN_COMPILER_CPU_MATH_LARGE_ANGLE_H_

#include "compiler/cpu/math/vec.h"

namespace kiln::cpu {

// An angle as quadrant * pi/2 + offset, with |offset| <= pi/4.
struct ReducedAngle {
  Vec offset;
  Vec quadrant;  // Unsigned, and only its two lowest bits count.
};

inline constexpr double kLargeAngle = 0x1p20;

// Reduces finite float64 angles from kLargeAngle up, slowly. Other lanes yield no error and no use.
ReducedAngle ReduceLargeAngle(Vec angle);

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_MATH_LARGE_ANGLE_H_
