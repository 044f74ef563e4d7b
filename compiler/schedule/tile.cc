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
// The length of a strip, one vector high, that is transposed in place of squares.
constexpr int64_t kTransposedStrip = 1024;
// A batch of rows has to stay in the nearest cache from pass to pass. One of very few rows gains
// less than it costs.
constexpr int64_t kBatchElements = 3072;
constexpr int64_t kMinBatchRows = 6;

class Tiler {
 public:
  Tiler(Draft draft, const Machine& machine)
      : draft_(std::move(draft)), machine_(machine), lanes_(machine.lanes) {
    MergeContiguousAxes(draft_);
    has_rows_ = draft_.HasRows();
    if (draft_.axes.empty()) AddUnitAxis();
    vector_axis_ = draft_.axes.size() - 1;
    accumulates_ = std::ranges::count(draft_.instructions, Kind::kAccumulate, &Instruction::kind);
    if (!accumulates_) FindBatchAxis();
    if (!accumulates_) ChooseVectorAxis();
  }

  TiledNest Run() && {
    tiles_.assign(draft_.axes.size(), 1);
    for (const Instruction& load : draft_.instructions) {
      if (!transposed_axis_) transposed_axis_ = TransposableAxis(load, vector_axis_);
    }
    has_rows_ ? TileRows() : TileElementwise();
    const bool across_rows = has_rows_ && !draft_.axes[vector_axis_].in_row;
    const bool batches_rows = !across_rows && BatchRows();
    const std::vector<int> inner_axes = InnerAxes(across_rows, batches_rows);
    TiledNest tiled = MakeLoops(std::move(draft_), tiles_, inner_axes);
    LoopNest& nest = tiled.nest;
    nest.vectors_across_rows = across_rows;
    nest.batches_rows = batches_rows;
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

  void FindBatchAxis() {
    if (!has_rows_ || draft_.splits_rows) return;
    for (int axis = 0; axis < draft_.axes.size(); ++axis) {
      if (!draft_.axes[axis].in_row) batch_axis_ = axis;
    }
    if (!batch_axis_) return;
    const Dim& rows = draft_.axes[*batch_axis_].extent;
    const Dim length = Max(ElementCount(draft_.Extents(true)), 1);
    batch_ = Max(Min(FloorDiv(kBatchElements, length), lanes_), 1);
    const bool is_too_intricate =
        !(CeilDiv(rows, batch_) * batch_ * ElementCount(draft_.Extents())).is_valid();
    if (is_too_intricate || !MayExceed(rows, lanes_ / 2)) batch_axis_.reset();
  }

  bool BatchPays() const { return batch_axis_ && MayExceed(batch_, kMinBatchRows - 1); }

  // Whether a strided access is made of as many whole vectors as its stride.
  bool IsShuffled(const Instruction& access, int axis) const {
    const Dim& stride = access.index.strides[axis];
    const int limit =
        access.Writes() ? machine_.max_shuffled_store_stride : machine_.max_shuffled_load_stride;
    return access.kind != Kind::kGather && stride.is_constant() && stride.constant() > 0 &&
           stride.constant() <= limit && MayExceed(draft_.axes[axis].extent, lanes_ - 1);
  }

  // If vectors along `axis` would make `load` strided, the axis along which it is contiguous.
  std::optional<int> TransposableAxis(const Instruction& load, int axis) const {
    if (load.kind != Kind::kLoad || !IsStrided(load, axis) || IsShuffled(load, axis))
      return std::nullopt;
    if (has_rows_) {
      const bool is_whole_row =
          draft_.axes[axis].in_row && std::ranges::count(draft_.axes, true, &Axis::in_row) == 1;
      return is_whole_row && batch_axis_ && load.index.strides[*batch_axis_] == 1 ? batch_axis_
                                                                                  : std::nullopt;
    }
    for (int other = 0; other < draft_.axes.size(); ++other) {
      if (load.index.strides[other] == 1 && MayExceed(draft_.axes[other].extent, 2)) return other;
    }
    return std::nullopt;
  }

  int64_t StridedCost(const Instruction& access, int axis) const {
    constexpr int kTransposedAccess = 6;
    constexpr int kGatheredLane = 4;
    constexpr int kScatteredLane = 12;
    if (IsShuffled(access, axis)) {
      return access.index.strides[axis].constant() * (access.Writes() ? 6 : 2);
    }
    if (const std::optional<int> other = TransposableAxis(access, axis)) {
      // A square costs the same however few of its lines are needed.
      const int64_t lines = std::clamp<int64_t>(Estimate(draft_.axes[*other].extent), 1, lanes_);
      return kTransposedAccess * lanes_ / lines;
    }
    return lanes_ * (access.Writes() ? kScatteredLane : kGatheredLane);
  }

  double CostPerElement(int axis) const {
    const int horizontal_fold = BatchPays() ? 4 : 12;
    constexpr int kLoopEntry = 8;
    double per_vector = 0;
    double per_loop = kLoopEntry;
    for (const Instruction& instruction : draft_.instructions) {
      per_vector += InstructionCost(instruction);
      if (IsStrided(instruction, axis)) per_vector += StridedCost(instruction, axis);
      if (instruction.kind == Kind::kReduce && draft_.axes[axis].in_row) {
        per_loop += horizontal_fold;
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
    if (transposed_axis_) {
      // Strips keep the other accesses in long lines, but use little of each page of the source.
      // That pays for data in the shared cache.
      constexpr int kBytesPerElement = 8;
      const Dim bytes = ElementCount(draft_.Extents()) * kBytesPerElement;
      const bool in_strips = MayExceed(bytes, machine_.private_cache_bytes) &&
                             !MayExceed(bytes, machine_.shared_cache_bytes);
      SetTile(*transposed_axis_, in_strips ? lanes_ : kTransposedTile);
      SetTile(vector_axis_, in_strips ? kTransposedStrip : kTransposedTile);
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

  // Rows that are transposed on the way in go a whole vector's worth at a time, however long.
  bool BatchRows() {
    if (!has_rows_ || !(transposed_axis_ || BatchPays())) return false;
    const Dim size = transposed_axis_ ? lanes_ : batch_;
    const Dim& rows = draft_.axes[*batch_axis_].extent;
    tiles_[*batch_axis_] = !size.is_constant() || MayExceed(rows, size.constant()) ? size : kWhole;
    return true;
  }

  std::vector<int> InnerAxes(bool vectors_across_rows, bool batches_rows) const {
    std::vector<int> axes;
    for (int axis = 0; axis < tiles_.size(); ++axis) {
      if (tiles_[axis] == 1 || axis == vector_axis_) continue;
      axes.insert(batches_rows && axis == batch_axis_ ? axes.begin() : axes.end(), axis);
    }
    axes.insert(vectors_across_rows ? axes.begin() : axes.end(), vector_axis_);
    return axes;
  }

  static void StageTransposedLoads(LoopNest& nest) {
    const int along = nest.loops.size() - 1;
    const int across = along - 1;
    // One more vector keeps a power of two from putting every line in the same sets of the cache.
    const Dim pitch = (CeilDiv(nest.loops[along].extent, kMaxLanes) + 1) * kMaxLanes;
    const Dim lines = CeilDiv(nest.loops[across].extent, kMaxLanes) * kMaxLanes;
    for (Instruction& load : nest.instructions) {
      if (load.kind != Kind::kLoad || !IsStrided(load, along) || load.index.strides[across] != 1) {
        continue;
      }
      const Instruction source = load;
      load.buffer = kScratch;
      load.index = {nest.AllocateScratch(load.dtype, lines * pitch),
                    std::vector<Dim>(nest.loops.size())};
      load.index.strides[across] = pitch;
      load.index.strides[along] = 1;
      nest.transpositions.push_back({source, load});
    }
  }

  Draft draft_;
  const Machine& machine_;
  const int lanes_;
  bool has_rows_;
  bool accumulates_;
  int vector_axis_;
  std::optional<int> transposed_axis_;
  // The axis whose rows could go in batches, and how many would make one.
  std::optional<int> batch_axis_;
  Dim batch_;
  std::vector<Dim> tiles_;
};

}  // namespace

TiledNest Tile(Draft draft, const Machine& machine) {
  if (machine.chip) return TileOnChip(std::move(draft), *machine.chip);
  return Tiler(std::move(draft), machine).Run();
}

}  // namespace kiln::schedule
