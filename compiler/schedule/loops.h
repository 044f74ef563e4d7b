#ifndef KILN_COMPILER_SCHEDULE_LOOPS_H_
#define KILN_COMPILER_SCHEDULE_LOOPS_H_

#include <cstdint>
#include <span>

#include "compiler/schedule/lower.h"
#include "compiler/schedule/tile.h"

namespace kiln::schedule {

// A tile size that leaves an axis whole.
inline constexpr int64_t kWhole = 0;

// Makes one axis of each pair that every access steps through as one.
void MergeContiguousAxes(Draft& draft);

// Whether `instruction` touches memory that is neither contiguous nor constant along `axis`.
bool IsStrided(const Instruction& instruction, int axis);

// Cuts each axis into tiles of the given size. The first loops count those tiles: the outer ones,
// then those along a row that is not split. The last loops run over one tile of each of
// `inner_axes`, which must include every axis whose size is not 1.
TiledNest MakeLoops(Draft draft, std::span<const Dim> tiles, std::span<const int> inner_axes);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_LOOPS_H_
