#include "compiler/schedule/tile_on_chip.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/footprint.h"
#include "compiler/schedule/loops.h"

namespace kiln::schedule {
namespace {

using Kind = Instruction::Kind;

// Below this, starting a copy or an instruction costs more than running it.
constexpr int64_t kMinTileElements = 1024;
constexpr int64_t kMaxHeight = 1024;
constexpr int64_t kMaxWidth = 8192;
// A row of unknown length gets this much, so that neither a short nor a long one does badly.
constexpr int64_t kSymbolicWidth = 512;
// What must be loaded again for each tile is shared among at least this many rows.
constexpr int64_t kSharingHeight = 32;
// The chip transposes squares of this size.
constexpr int64_t kTransposedSide = 32;

int64_t DivideUp(int64_t a, int64_t b) { return (a - 1) / b + 1; }
int64_t RoundUp(int64_t a, int64_t b) { return DivideUp(a, b) * b; }

// The largest multiple of `step`, up to `limit`, that `fits`; or else `step` itself.
template <typename Predicate>
int64_t Largest(int64_t step, int64_t limit, Predicate fits) {
  const auto counts = std::views::iota(int64_t{1}, std::max<int64_t>(limit / step, 1) + 1);
  const auto end = std::ranges::partition_point(counts, [&](int64_t n) { return fits(n * step); });
  return std::max<int64_t>(end - counts.begin(), 1) * step;
}

// The first two axes have extent 1, and stand in for a side that a tile lacks.
constexpr int kUnitAxes = 2;

Draft WithUnitAxes(Draft draft) {
  MergeContiguousAxes(draft);
  draft.axes.insert(draft.axes.begin(), kUnitAxes, {1});
  for (Instruction& instruction : draft.instructions) {
    instruction.index.strides.resize(draft.axes.size() - kUnitAxes);
    instruction.index.strides.insert(instruction.index.strides.begin(), kUnitAxes, 0);
  }
  return draft;
}

class ChipTiler {
 public:
  ChipTiler(Draft draft, const Chip& chip)
      : draft_(WithUnitAxes(std::move(draft))),
        chip_(chip),
        accumulates_(
            std::ranges::count(draft_.instructions, Kind::kAccumulate, &Instruction::kind)),
        columns_(draft_.axes.size() - 1),
        rows_(ChooseRowAxis()),
        footprint_(draft_, rows_, columns_, chip) {}

  TiledNest Run() && {
    ChooseSteps();
    ChooseWidth();
    ChooseHeight();
    ShareAmongCores();

    std::vector<Dim> tiles(draft_.axes.size(), 1);
    std::fill_n(tiles.begin(), kUnitAxes, kWhole);
    tiles[rows_] = MayExceed(Extent(rows_), height_) ? height_ : kWhole;
    tiles[columns_] = MayExceed(Extent(columns_), width_) ? width_ : kWhole;
    const std::array sides = {tiles[rows_] == 1 ? 0 : rows_, columns_};
    const TileShape shape{{height_, width_}, {InRow(sides[0]), InRow(sides[1])}};
    TiledNest tiled = MakeLoops(std::move(draft_), tiles, sides);
    LoopNest& nest = tiled.nest;
    nest.tile = shape;
    if (accumulates_ && nest.HoldsRowsOnChip()) {
      const int64_t cores = chip_.cores;
      nest.tile->groups = Min(nest.Rows(), CeilDiv(nest.Rows(), cores * kMaxSumChain) * cores);
    }
    return tiled;
  }

 private:
  const Dim& Extent(int axis) const { return draft_.axes[axis].extent; }
  bool InRow(int axis) const { return draft_.axes[axis].in_row; }
  // Whether work items differ along the axis.
  bool IsShared(int axis) const { return !InRow(axis) || draft_.splits_rows; }

  bool IsTransposedAlong(int axis) const {
    return std::ranges::any_of(draft_.instructions, [&](const Instruction& load) {
      return load.Reads() && IsStrided(load, columns_) && load.index.strides[axis] == 1;
    });
  }

  int ChooseRowAxis() const {
    const auto merit = [&](int axis) {
      const bool crosses = InRow(axis) != InRow(columns_);
      // A row's results are contiguous along the last axis that counts rows.
      const int64_t length =
          InRow(columns_) && crosses ? 0 : std::min(Estimate(Extent(axis)), kSharingHeight);
      return std::tuple(IsTransposedAlong(axis) && (crosses || !accumulates_), crosses, length);
    };
    if (columns_ <= kUnitAxes) return 0;
    int best = columns_ - 1;
    for (int axis = best - 1; axis >= kUnitAxes; --axis) {
      if (merit(axis) > merit(best)) best = axis;
    }
    return best;
  }

  void ChooseSteps() {
    if (IsTransposedAlong(rows_)) height_step_ = width_step_ = kTransposedSide;
    if (Extent(columns_) == 1) return;
    for (const Instruction& instruction : draft_.instructions) {
      const int bytes = std::min(ByteSize(instruction.dtype), 4);
      // A bool that is never in memory is a bit of a mask.
      if (bytes == 1 && !instruction.Reads() && !instruction.Writes()) continue;
      width_step_ = std::max<int64_t>(width_step_, chip_.alignment_bytes / bytes);
    }
  }

  bool Fits(int64_t height, int64_t width, bool overlaps = true) const {
    return footprint_.Bytes(height, width, overlaps) <= chip_.buffer_bytes;
  }

  // Whether cutting the columns makes each tile load or store something that its rows share.
  bool RowsShareMemory() const {
    return std::ranges::any_of(draft_.instructions, [&](const Instruction& access) {
      return access.VariesWith(columns_) && !access.VariesWith(rows_);
    });
  }

  // The size for `axis` that needs no more tiles than `size` does, and wastes the least.
  int64_t Evened(int axis, int64_t size, int64_t step) const {
    if (!Extent(axis).is_constant()) return size;
    const int64_t extent = Extent(axis).constant();
    return RoundUp(DivideUp(extent, DivideUp(extent, size)), step);
  }

  int64_t HeightLimit() const {
    // Rows may be added one after another.
    const int64_t limit = InRow(rows_) || accumulates_ ? kMaxSumChain : kMaxHeight;
    return RoundUp(MayExceed(Extent(rows_), limit) ? limit : Extent(rows_).constant(),
                   height_step_);
  }

  // Whole rows are best: they need one pass, and what all rows share is loaded once.
  void ChooseWidth() {
    const Dim& extent = Extent(columns_);
    const bool prefers_tall = InRow(rows_) && !InRow(columns_);
    if (!prefers_tall && !MayExceed(extent, IsShared(columns_) ? kMaxWidth : chip_.buffer_bytes)) {
      width_ = RoundUp(extent.constant(), width_step_);
      const bool saves_traffic = InRow(columns_) || RowsShareMemory();
      if (Fits(height_step_, width_, /*overlaps=*/!saves_traffic)) return;
    }
    const int64_t wanted = prefers_tall ? kMaxSumChain : RowsShareMemory() ? kSharingHeight : 1;
    const int64_t height = std::min(RoundUp(wanted, height_step_), HeightLimit());
    const bool is_flat = rows_ < kUnitAxes;
    const int64_t limit = extent.is_constant() || is_flat ? kMaxWidth : kSymbolicWidth;
    width_ = Largest(width_step_, limit, [&](int64_t width) { return Fits(height, width); });
    width_ = Evened(columns_, width_, width_step_);
  }

  void ChooseHeight() {
    height_ =
        Largest(height_step_, HeightLimit(), [&](int64_t height) { return Fits(height, width_); });
    height_ = Evened(rows_, height_, height_step_);
  }

  // Shrinks a side until the work items are a whole number of rounds of the cores, or nearly.
  void Shrink(int axis, int64_t step, int64_t& size) {
    if (!IsShared(axis) || !Extent(axis).is_constant()) return;
    int64_t others = 1;
    for (int other = 0; other <= columns_; ++other) {
      if (other == axis || !IsShared(other)) continue;
      const int64_t tile = other == rows_ ? height_ : other == columns_ ? width_ : 1;
      others = std::min<int64_t>(others * DivideUp(Estimate(Extent(other)), tile), 1 << 20);
    }
    const int64_t extent = Extent(axis).constant();
    const int64_t rounds = DivideUp(others * DivideUp(extent, size), chip_.cores);
    const int64_t even = DivideUp(extent, rounds * chip_.cores / others);
    const int64_t least = DivideUp(kMinTileElements * size, height_ * width_);
    size = std::min(size, RoundUp(std::max(even, least), step));
  }

  void ShareAmongCores() {
    if (!InRow(rows_)) Shrink(rows_, height_step_, height_);
    if (!InRow(columns_) &&
        !(RowsShareMemory() && !InRow(rows_) && Estimate(Extent(rows_)) >= chip_.cores)) {
      Shrink(columns_, width_step_, width_);
    }
  }

  Draft draft_;
  const Chip& chip_;
  const bool accumulates_;
  // The axes of a tile's columns, which is the last, and of its rows.
  const int columns_;
  const int rows_;
  const Footprint footprint_;
  int64_t height_step_ = 1;
  int64_t width_step_ = 1;
  int64_t height_ = 1;
  int64_t width_ = 1;
};

}  // namespace

TiledNest TileOnChip(Draft draft, const Chip& chip) {
  return ChipTiler(std::move(draft), chip).Run();
}

}  // namespace kiln::schedule
