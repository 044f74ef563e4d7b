#include "compiler/schedule/tile.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/tile_on_chip.h"

namespace kiln::schedule {
namespace {

using Kind = Instruction::Kind;

// Elements per work item of a nest without reductions: for a plain stream, for one whose vector
// axis is not the last, and for each side of a square that is transposed in the cache.
constexpr int64_t kStreamTile = 4096;
constexpr int64_t kStridedTile = 256;
constexpr int64_t kTransposedTile = 64;

class Tiler {
 public:
  Tiler(Draft draft, const Machine& machine) : draft_(std::move(draft)), lanes_(machine.lanes) {
    MergeContiguousAxes(draft_);
    has_rows_ = draft_.HasRows();
    if (draft_.axes.empty()) AddUnitAxis();
    vector_axis_ = draft_.axes.size() - 1;
    accumulates_ = std::ranges::count(draft_.instructions, Kind::kAccumulate, &Instruction::kind);
    if (!accumulates_) ChooseVectorAxis();
  }

  TiledNest Run() && {
    tiles_.assign(draft_.axes.size(), 1);
    has_rows_ ? TileRows() : TileElementwise();
    const bool across_rows = has_rows_ && !draft_.axes[vector_axis_].in_row;
    const std::vector<int> inner_axes = InnerAxes(across_rows);
    TiledNest tiled = MakeLoops(std::move(draft_), tiles_, inner_axes);
    LoopNest& nest = tiled.nest;
    nest.vectors_across_rows = across_rows;
    if (transposed_axis_) StageTransposedLoads(nest);
    if (accumulates_) {
      // Enough items for several cores, yet few enough that their totals are cheap to add up.
      nest.rows_per_item = std::clamp<int64_t>(Estimate(nest.Rows()) / 8, 16, kMaxSumChain);
    }
    return tiled;
  }

 private:
  void AddUnitAxis() {
    draft_.axes.push_back({1});
    for (Instruction& instruction : draft_.instructions) instruction.index.strides = {0};
  }

  // If vectors along `axis` would make `load` strided, the axis along which it is contiguous.
  std::optional<int> TransposableAxis(const Instruction& load, int axis) const {
    if (has_rows_ || load.kind != Kind::kLoad || !IsStrided(load, axis)) return std::nullopt;
    for (int other = 0; other < draft_.axes.size(); ++other) {
      if (load.index.strides[other] == 1 && MayExceed(draft_.axes[other].extent, 2)) return other;
    }
    return std::nullopt;
  }

  double CostPerElement(int axis) const {
    constexpr int kTransposedAccess = 6;
    constexpr int kGatheredLane = 4;
    constexpr int kScatteredLane = 12;
    constexpr int kHorizontalFold = 12;
    constexpr int kLoopEntry = 8;
    double per_vector = 0;
    double per_loop = kLoopEntry;
    for (const Instruction& instruction : draft_.instructions) {
      per_vector += InstructionCost(instruction);
      if (IsStrided(instruction, axis)) {
        per_vector += TransposableAxis(instruction, axis)
                          ? kTransposedAccess
                          : lanes_ * (instruction.Writes() ? kScatteredLane : kGatheredLane);
      }
      if (instruction.kind == Kind::kReduce && draft_.axes[axis].in_row) {
        per_loop += kHorizontalFold;
      }
    }
    const int64_t extent = Estimate(draft_.axes[axis].extent);
    const int64_t vectors = (extent - 1) / lanes_ + 1;
    return (per_vector * vectors + per_loop) / extent;
  }

  void ChooseVectorAxis() {
    double best = CostPerElement(vector_axis_);
    for (int axis = vector_axis_ - 1; axis >= 0; --axis) {
      // Leaving the order of memory has to pay clearly.
      const double cost = 1.25 * CostPerElement(axis);
      if (cost >= best) continue;
      best = cost;
      vector_axis_ = axis;
    }
  }

  void SetTile(int axis, int64_t size) {
    tiles_[axis] = MayExceed(draft_.axes[axis].extent, size) ? size : kWhole;
  }

  void TileElementwise() {
    for (const Instruction& load : draft_.instructions) {
      if (!transposed_axis_) transposed_axis_ = TransposableAxis(load, vector_axis_);
    }
    if (transposed_axis_) {
      SetTile(*transposed_axis_, kTransposedTile);
      SetTile(vector_axis_, kTransposedTile);
    } else {
      SetTile(vector_axis_, vector_axis_ + 1 == tiles_.size() ? kStreamTile : kStridedTile);
    }
  }

  void TileRows() {
    for (int axis = 0; axis < tiles_.size(); ++axis) {
      if (draft_.axes[axis].in_row) tiles_[axis] = kWhole;
    }
    if (!draft_.axes[vector_axis_].in_row) SetTile(vector_axis_, 4 * lanes_);
    if (!draft_.splits_rows) return;

    const std::vector<Dim> all = draft_.Extents();
    const std::vector<Dim> along_row = draft_.Extents(true);
    for (int axis = 0; axis < tiles_.size(); ++axis) {
      if (!draft_.axes[axis].in_row) continue;
      const auto steps_to_cover = [&](int64_t amount, const std::vector<Dim>& extents) {
        return (amount - 1) / Estimate(ElementCount(std::span(extents).subspan(axis + 1))) + 1;
      };
      int64_t size =
          std::max(steps_to_cover(kChunkElements, all), steps_to_cover(kMinChunkLength, along_row));
      if (axis == vector_axis_) size = (size + lanes_ - 1) / lanes_ * lanes_;
      SetTile(axis, size);
      if (size > 1) return;
    }
  }

  std::vector<int> InnerAxes(bool vectors_across_rows) const {
    std::vector<int> axes;
    for (int axis = 0; axis < tiles_.size(); ++axis) {
      if (tiles_[axis] != 1 && axis != vector_axis_) axes.push_back(axis);
    }
    axes.insert(vectors_across_rows ? axes.begin() : axes.end(), vector_axis_);
    return axes;
  }

  static void StageTransposedLoads(LoopNest& nest) {
    const int along = nest.loops.size() - 1;
    const int across = along - 1;
    for (Instruction& load : nest.instructions) {
      if (load.kind != Kind::kLoad || !IsStrided(load, along) || load.index.strides[across] != 1) {
        continue;
      }
      const Instruction source = load;
      load.buffer = kScratch;
      load.index = {nest.AllocateScratch(load.dtype, kTransposedTile * kTransposedTile),
                    std::vector<Dim>(nest.loops.size())};
      load.index.strides[across] = kTransposedTile;
      load.index.strides[along] = 1;
      nest.transpositions.push_back({source, load});
    }
  }

  Draft draft_;
  const int lanes_;
  bool has_rows_;
  bool accumulates_;
  int vector_axis_;
  std::optional<int> transposed_axis_;
  std::vector<int64_t> tiles_;
};

}  // namespace

TiledNest Tile(Draft draft, const Machine& machine) {
  if (machine.chip) return TileOnChip(std::move(draft), *machine.chip);
  return Tiler(std::move(draft), machine).Run();
}

}  // namespace kiln::schedule
