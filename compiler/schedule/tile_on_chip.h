#ifndef KILN_COMPILER_SCHEDULE_TILE_ON_CHIP_H_
#define KILN_COMPILER_SCHEDULE_TILE_ON_CHIP_H_

#include "compiler/schedule/lower.h"
#include "compiler/schedule/tile.h"

namespace kiln::schedule {

// Picks two of a draft's axes for a tile, and the largest tile that fits the chip's buffer and
// leaves every core an even share.
TiledNest TileOnChip(Draft draft, const Chip& chip);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_TILE_ON_CHIP_H_
