#ifndef KILN_TESTS_ASCEND_SIM_CORE_LANES_H_
#define KILN_TESTS_ASCEND_SIM_CORE_LANES_H_

#include <cstdint>

#include "tests/ascend_sim/core/core.h"

// Routines compute on dense arrays of three types: float for the floating-point types, int64_t for
// the integers and uint8_t for masks. So each is written once for all types, ranks and strides, as
// a loop that vectorises.
namespace kiln::ascend_sim {

// One of a few reusable arrays, with room for `count` lanes.
template <typename Lane>
Lane* Lanes(int slot, int64_t count);

// The view's elements in row-major order, in the array of `slot`.
template <typename Lane>
Lane* Read(Core& core, const Operand& view, int slot);

// Rounds floating-point values to the nearest, and wraps integers.
void Write(Core& core, const Operand& view, const float* lanes);
void Write(Core& core, const Operand& view, const int64_t* lanes);
void Write(Core& core, const Operand& view, const uint8_t* lanes);

// Copies bits between views of equal sizes.
void Copy(Core& core, const Operand& from, const Operand& to);

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_LANES_H_
