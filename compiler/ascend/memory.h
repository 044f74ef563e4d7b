// Copies between global memory and the on-chip buffer.

#ifndef KILN_COMPILER_ASCEND_MEMORY_H_
#define KILN_COMPILER_ASCEND_MEMORY_H_

#include <array>
#include <string>

#include "compiler/ascend/function.h"
#include "compiler/ascend/tile.h"
#include "tensor/dim.h"

namespace kiln::ascend {

// Where a tile is in global memory, counted in elements.
struct Place {
  std::string buffer;
  DType dtype;
  Int offset;
  // From row to row and from column to column; 0 if the tile lacks that side.
  std::array<Dim, 2> strides;
  Extents extents;

  Sides sides() const { return {strides[0] != 0, strides[1] != 0}; }
};

// These touch only the elements that are in use. Unless those are contiguous along one side and
// run forwards along the other, they move one at a time.
Tile Load(const Place& place);
void Store(const Place& place, const Tile& value);

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_MEMORY_H_
