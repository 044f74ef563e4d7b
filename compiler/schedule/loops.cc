#include "compiler/schedule/loops.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace kiln::schedule {
namespace {

// Each loop advances an axis by some number of its steps.
struct Origin {
  int axis;
  Dim scale;
};

// Gives each chunk of a split row its own place, as [chunk, row].
void SpreadPartialResults(const Draft& draft, const std::vector<Origin>& origins,
                          TiledNest& tiled) {
  const Dim rows = ElementCount(draft.Extents(false));
  for (int loop = tiled.nest.outer_loops - 1; loop >= 0; --loop) {
    if (!draft.axes[origins[loop].axis].in_row) continue;
    for (Instruction& store : tiled.nest.instructions) {
      if (store.is_partial) store.index.strides[loop] = tiled.chunks * rows;
    }
    tiled.chunks = tiled.chunks * tiled.nest.loops[loop].extent;
  }
}

}  // namespace

void MergeContiguousAxes(Draft& draft) {
  for (int inner = static_cast<int>(draft.axes.size()) - 1; inner > 0; --inner) {
    const int outer = inner - 1;
    const Dim extent = draft.axes[inner].extent;
    const bool merges =
        draft.axes[outer].in_row == draft.axes[inner].in_row &&
        std::ranges::all_of(draft.instructions, [&](const Instruction& instruction) {
          const std::vector<Dim>& strides = instruction.index.strides;
          return strides.empty() || strides[outer] == strides[inner] * extent;
        });
    if (!merges) continue;
    draft.axes[inner].extent = draft.axes[outer].extent * extent;
    draft.axes.erase(draft.axes.begin() + outer);
    for (Instruction& instruction : draft.instructions) {
      std::vector<Dim>& strides = instruction.index.strides;
      if (!strides.empty()) strides.erase(strides.begin() + outer);
    }
  }
}

bool IsStrided(const Instruction& instruction, int axis) {
  return (instruction.Reads() || instruction.Writes()) && instruction.VariesWith(axis) &&
         instruction.index.strides[axis] != 1;
}

TiledNest MakeLoops(Draft draft, std::span<const Dim> tiles, std::span<const int> inner_axes) {
  TiledNest tiled;
  LoopNest& nest = tiled.nest;
  std::vector<Origin> origins;
  std::vector<int> counters(tiles.size(), -1);
  for (const bool is_outer : {true, false}) {
    for (int axis = 0; axis < tiles.size(); ++axis) {
      const bool is_independent = !draft.axes[axis].in_row || draft.splits_rows;
      if (tiles[axis] == kWhole || is_independent != is_outer) continue;
      counters[axis] = origins.size();
      origins.push_back({axis, tiles[axis]});
      nest.loops.push_back({CeilDiv(draft.axes[axis].extent, tiles[axis])});
      nest.outer_loops += is_outer;
    }
  }
  for (int axis : inner_axes) {
    const Dim& extent = draft.axes[axis].extent;
    origins.push_back({axis, 1});
    if (tiles[axis] == kWhole) {
      nest.loops.push_back({extent});
    } else if (extent.ExactQuotient(tiles[axis])) {
      nest.loops.push_back({tiles[axis]});
    } else {
      nest.loops.push_back({tiles[axis], counters[axis], extent});
    }
  }

  nest.instructions = std::move(draft.instructions);
  for (Instruction& instruction : nest.instructions) {
    if (instruction.index.strides.empty()) continue;
    std::vector<Dim> strides;
    strides.reserve(origins.size());
    for (const Origin& origin : origins) {
      strides.push_back(instruction.index.strides[origin.axis] * origin.scale);
    }
    instruction.index.strides = std::move(strides);
  }
  SpreadPartialResults(draft, origins, tiled);
  return tiled;
}

}  // namespace kiln::schedule
