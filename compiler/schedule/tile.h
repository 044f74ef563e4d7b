#ifndef KILN_COMPILER_SCHEDULE_TILE_H_
#define KILN_COMPILER_SCHEDULE_TILE_H_

#include <cstdint>

#include "compiler/schedule/lower.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// A chunk of a split row covers about this many elements, and folds at least this many into each
// result. Neither depends on the number of threads, so no result does.
inline constexpr int64_t kChunkElements = 1 << 14;
inline constexpr int64_t kMinChunkLength = 32;

struct TiledNest {
  LoopNest nest;
  // How many chunks each row is cut into.
  Dim chunks = 1;
};

// Turns a draft's axes into loops: merges those that are contiguous, picks one for vectors, and
// cuts the rest into work items.
TiledNest Tile(Draft draft, const Machine& machine);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_TILE_H_
