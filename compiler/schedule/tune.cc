#include "compiler/schedule/tune.h"

#include <algorithm>
#include <span>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/schedule/cost.h"

namespace kiln::schedule {
namespace {

using Kind = Instruction::Kind;

constexpr int kCostPerCycle = 2;
constexpr int kBytesPerCycle = 32;
// A nest is minor if another takes this many times as long.
constexpr int kMinorShare = 10;
constexpr int kShortLine = 64;

int Cost(const LoopNest& nest, const Block& block) {
  int cost = 0;
  for (const Instruction& instruction : nest.Instructions(block)) {
    cost += InstructionCost(instruction);
  }
  return cost;
}

// The points of the loops that `includes` accepts, not counting the padding of last tiles.
template <typename Predicate>
Dim Points(const LoopNest& nest, Predicate includes) {
  std::vector<Dim> extents(nest.loops.size(), 1);
  for (int i = 0; i < extents.size(); ++i) {
    if (!includes(i)) continue;
    const Loop& loop = nest.loops[i];
    extents[i] = loop.tile_counter < 0 ? loop.extent : loop.total;
    if (loop.tile_counter >= 0) extents[loop.tile_counter] = 1;
  }
  return ElementCount(extents);
}

void EstimateWork(LoopNest& nest, const Machine& machine) {
  absl::flat_hash_set<std::pair<int, Index>> counted;
  const auto count = [&](const Instruction& access) {
    if (!(access.Reads() || access.Writes()) || access.buffer == kScratch) return;
    if (!counted.emplace(access.buffer, access.index).second) return;
    const Dim elements = Points(
        nest, [&](int loop) { return access.kind == Kind::kGather || access.VariesWith(loop); });
    nest.bytes_moved = nest.bytes_moved + elements * ByteSize(access.dtype);
  };
  std::ranges::for_each(nest.instructions, count);
  std::ranges::for_each(nest.transpositions, count, &Transposition::source);

  int element_cost = 0;
  int row_cost = 0;
  for (const Block& block : nest.blocks) {
    (block.level == Level::kElement ? element_cost : row_cost) += Cost(nest, block);
  }
  if (nest.batches_rows) row_cost += machine.lanes * kCostPerCycle * nest.blocks.size();
  const int64_t filled =
      std::min<int64_t>(Estimate(nest.loops[nest.vector_loop()].extent), machine.lanes);
  const Dim elements = Points(nest, [](int) { return true; });
  nest.cycles = FloorDiv(elements * element_cost, filled * kCostPerCycle) + nest.Rows() * row_cost +
                FloorDiv(nest.bytes_moved, kBytesPerCycle);
}

// Unrolling hides latency but costs compile time, so a body gets only as much as it needs.
int Unroll(const LoopNest& nest, int cost, bool reduces, const Machine& machine) {
  int unroll = reduces && cost <= 12 ? 4 : cost <= 40 ? 2 : 1;
  const Loop& loop = nest.loops[nest.vector_loop()];
  // The next row of a batch hides latency too, and its rows may be short.
  if (!loop.extent.is_constant())
    return nest.batches_rows && cost > 3 ? std::min(unroll, 2) : unroll;
  // In a short loop, what is left over would cost more than unrolling gains.
  const int64_t vectors = loop.extent.constant() / machine.lanes;
  while (unroll > 1 && (vectors < unroll || (vectors < 16 && vectors % unroll != 0))) unroll /= 2;
  return unroll;
}

void ChooseUnrolling(LoopNest& nest, const Machine& machine) {
  int row_cost = 0;
  for (const Block& block : nest.blocks) row_cost += Cost(nest, block);
  for (Block& block : nest.blocks) {
    const std::span<const Instruction> body = nest.Instructions(block);
    const bool reduces = std::ranges::find(body, Kind::kReduce, &Instruction::kind) != body.end();
    block.unroll = nest.vectors_across_rows ? Unroll(nest, row_cost, true, machine)
                                            : Unroll(nest, Cost(nest, block), reduces, machine);
  }
}

// Memory would stand idle during the passes that find the row in the cache, and hold up the others.
// So the longest pass fetches all that the next row will load.
void PrefetchNextRow(LoopNest& nest, const Machine& machine) {
  if (nest.vectors_across_rows || nest.outer_loops == 0 ||
      !MayExceed(nest.bytes_moved, machine.private_cache_bytes)) {
    return;
  }
  std::vector<Block*> passes;
  for (Block& block : nest.blocks) {
    if (block.level == Level::kElement) passes.push_back(&block);
  }
  // The hardware follows one pass by itself, unless that goes over the short lines of a tile.
  const bool has_short_lines =
      !nest.transpositions.empty() && !MayExceed(nest.loops.back().extent, kShortLine);
  if (passes.size() < (has_short_lines ? 1 : 2)) return;
  Block& longest =
      **std::ranges::max_element(passes, {}, [&](const Block* pass) { return Cost(nest, *pass); });
  longest.prefetches_nearest =
      Estimate(nest.bytes_moved) / Estimate(nest.Rows()) <= machine.nearest_cache_bytes / 2;

  const int next_row = nest.outer_loops - 1;
  for (const Block* pass : passes) {
    for (const Instruction& load : nest.Instructions(*pass)) {
      if (load.kind != Kind::kLoad || !load.VariesWith(next_row) ||
          load.index.strides.back() != 1) {
        continue;
      }
      Instruction hint = load;
      hint.index.offset = hint.index.offset + hint.index.strides[next_row];
      const auto is_same = [&](const Instruction& other) {
        return other.buffer == hint.buffer && other.index == hint.index;
      };
      if (std::ranges::none_of(longest.prefetches, is_same)) longest.prefetches.push_back(hint);
    }
  }
}

}  // namespace

void Tune(std::span<Step> steps, const Machine& machine) {
  std::vector<LoopNest*> nests;
  int64_t most_cycles = 0;
  for (Step& step : steps) {
    auto* nest = std::get_if<LoopNest>(&step);
    if (nest == nullptr) continue;
    EstimateWork(*nest, machine);
    most_cycles = std::max(most_cycles, Estimate(nest->cycles));
    nests.push_back(nest);
  }
  for (LoopNest* nest : nests) {
    nest->is_minor = Estimate(nest->cycles) < most_cycles / kMinorShare;
    if (!nest->is_minor) {
      ChooseUnrolling(*nest, machine);
      PrefetchNextRow(*nest, machine);
    }
    if (!nest->is_minor && MayExceed(nest->bytes_moved, machine.shared_cache_bytes)) continue;
    for (Instruction& instruction : nest->instructions) instruction.may_stream = false;
  }
}

}  // namespace kiln::schedule
