#include "compiler/schedule/sequence.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/schedule/cost.h"

namespace kiln::schedule {
namespace {

using Kind = Instruction::Kind;

// A value that costs this much is kept for later passes, which costs a store and a load.
constexpr int kMinKeptCost = 5;

class Sequencer {
 public:
  explicit Sequencer(LoopNest& nest)
      : nest_(nest), source_(std::exchange(nest.instructions, {})), facts_(source_.size()) {}

  void Run() {
    FindLiveInstructions();
    FindLevels();
    if (nest_.HoldsRowsOnChip()) return EmitWithoutPasses();
    FindPasses();
    if (nest_.batches_rows) FindRowValuesThatPassesUse();
    if (!nest_.vectors_across_rows && !nest_.tile) ChooseValuesToKeep();

    EmitInvariants(Level::kNest, 0);
    for (int pass = 0; pass < passes_.size(); ++pass) {
      EmitInvariants(Level::kRow, pass);
      EmitPass(pass);
    }
    EmitInvariants(Level::kRow, passes_.size());
  }

 private:
  struct Facts {
    bool is_live = false;
    Level level = Level::kNest;
    // How many passes must be over before the value is known.
    int ready = 0;
    // For a value of an element: the first pass that computes it, and the last that reloads it.
    int first_pass = -1;
    int last_reload = -1;
    Index kept_at;
    // For a value of a batch's rows: whether passes load it from `kept_at`, and this pass's load.
    bool is_handed_over = false;
    int received = -1;
    // The new instruction that holds the value at the current point, or -1.
    int emitted = -1;
  };

  void FindLiveInstructions() {
    for (int i = source_.size() - 1; i >= 0; --i) {
      facts_[i].is_live |= source_[i].Writes();
      for (int operand : source_[i].operands) facts_[operand].is_live |= facts_[i].is_live;
    }
  }

  // How often a value that varies with `loop` has to be computed.
  Level LevelOf(int loop) const {
    if (nest_.tile && loop >= nest_.first_tile_loop()) {
      const bool in_row = nest_.tile->in_row[loop - nest_.first_tile_loop()];
      return in_row && !nest_.HoldsRowsOnChip() ? Level::kElement : Level::kNest;
    }
    return loop < nest_.first_inner_loop() ? Level::kRow : Level::kElement;
  }

  void FindLevels() {
    for (int i = 0; i < source_.size(); ++i) {
      const Instruction& instruction = source_[i];
      Facts& facts = facts_[i];
      if (instruction.Writes()) facts.level = Level::kRow;
      for (int loop = 0; loop < nest_.loops.size(); ++loop) {
        if (instruction.VariesWith(loop)) facts.level = std::max(facts.level, LevelOf(loop));
      }
      for (int operand : instruction.operands) {
        facts.level = std::max(facts.level, facts_[operand].level);
        facts.ready = std::max(facts.ready, facts_[operand].ready);
      }
      if (instruction.kind != Kind::kReduce) continue;
      facts.level = Level::kRow;
      if (!nest_.HoldsRowsOnChip()) ++facts.ready;
    }
  }

  // Lists, for each pass, the reductions and stores that it is run for.
  void FindPasses() {
    absl::flat_hash_set<int> loaded;
    for (const Instruction& instruction : source_) {
      if (instruction.Reads()) loaded.insert(instruction.buffer);
    }
    std::vector<int> overwrites;
    for (int i = 0; i < source_.size(); ++i) {
      const bool reduces = source_[i].kind == Kind::kReduce;
      const bool writes = source_[i].Writes() && facts_[i].level == Level::kElement;
      if (!facts_[i].is_live || !(reduces || writes)) continue;
      const int pass = facts_[i].ready - reduces;
      if (pass >= passes_.size()) passes_.resize(pass + 1);
      (writes && loaded.contains(source_[i].buffer) ? overwrites : passes_[pass]).push_back(i);
    }
    for (int store : overwrites) passes_.back().push_back(store);
  }

  bool RunsInPass(int i) const {
    return facts_[i].level == Level::kElement || source_[i].kind == Kind::kReduce;
  }

  void FindRowValuesThatPassesUse() {
    for (int i = 0; i < source_.size(); ++i) {
      if (!facts_[i].is_live || !RunsInPass(i)) continue;
      for (int operand : source_[i].operands) {
        facts_[operand].is_handed_over |= facts_[operand].level == Level::kRow;
      }
    }
  }

  void ChooseValuesToKeep() {
    std::vector<int> cost(source_.size());
    for (int pass = 0; pass < passes_.size(); ++pass) {
      for (int i = 0; i < source_.size(); ++i) {
        if (facts_[i].level != Level::kElement) continue;
        cost[i] = InstructionCost(source_[i]);
        if (source_[i].Reads() && source_[i].index.strides.back() != 1) cost[i] = kMinKeptCost;
        for (int operand : source_[i].operands) cost[i] += cost[operand];
        cost[i] = facts_[i].last_reload >= 0 ? 1 : std::min(cost[i], kMinKeptCost);
      }
      std::vector<bool> needed(source_.size());
      for (int goal : passes_[pass]) {
        for (int operand : source_[goal].operands) needed[operand] = true;
      }
      for (int i = source_.size() - 1; i >= 0; --i) {
        Facts& facts = facts_[i];
        if (!needed[i] || facts.level != Level::kElement) continue;
        if (facts.first_pass >= 0 && (facts.last_reload >= 0 || cost[i] >= kMinKeptCost)) {
          facts.last_reload = pass;
          continue;
        }
        if (facts.first_pass < 0) facts.first_pass = pass;
        for (int operand : source_[i].operands) needed[operand] = true;
      }
    }
  }

  // Reuses the array of a value that no pass after this one reloads, to keep the row in the cache.
  Index ScratchRow(DType dtype, int pass) {
    const auto leaving = std::ranges::find_if(scratch_tenants_, [&](int tenant) {
      return facts_[tenant].last_reload <= pass && source_[tenant].dtype == dtype;
    });
    if (leaving != scratch_tenants_.end()) {
      const int tenant = *leaving;
      scratch_tenants_.erase(leaving);
      return facts_[tenant].kept_at;
    }
    std::vector<Dim> extents(nest_.loops.size(), 1);
    for (int loop = nest_.outer_loops; loop < extents.size(); ++loop) {
      extents[loop] = nest_.loops[loop].extent;
    }
    extents.back() = CeilDiv(extents.back(), kMaxLanes) * kMaxLanes;
    return {nest_.AllocateScratch(dtype, ElementCount(extents)), DenseIndex(extents).strides};
  }

  // Row-level stores wait for the end of the row, when nothing more is loaded.
  void EmitInvariants(Level level, int ready) {
    const int begin = nest_.instructions.size();
    const bool is_last = level == Level::kRow && ready == passes_.size();
    for (int i = 0; i < source_.size(); ++i) {
      const Facts& facts = facts_[i];
      if (facts.is_live && facts.level == level && facts.ready == ready && !source_[i].Writes()) {
        Value(i, ready);
        if (facts.is_handed_over) HandOver(i);
      }
    }
    for (int i = 0; i < source_.size(); ++i) {
      if (is_last && source_[i].Writes() && facts_[i].level == Level::kRow) Value(i, ready);
    }
    nest_.blocks.push_back({level, begin, static_cast<int>(nest_.instructions.size())});
  }

  void HandOver(int i) {
    Index& place = facts_[i].kept_at;
    place = {nest_.AllocateScratch(source_[i].dtype, kMaxLanes),
             std::vector<Dim>(nest_.loops.size())};
    place.strides[nest_.outer_loops] = 1;
    EmitKeep(i);
  }

  void EmitKeep(int i) {
    Emit({.kind = Kind::kStore,
          .dtype = source_[i].dtype,
          .operands = {facts_[i].emitted},
          .index = facts_[i].kept_at});
  }

  Instruction Reload(int i) const {
    return {.kind = Kind::kLoad, .dtype = source_[i].dtype, .index = facts_[i].kept_at};
  }

  int Receive(int i) {
    int& load = facts_[i].received;
    if (load < 0) load = Emit(Reload(i));
    return load;
  }

  // A store goes as early as it can, to free its tile.
  void EmitWithoutPasses() {
    EmitInvariants(Level::kNest, 0);
    const int begin = nest_.instructions.size();
    absl::flat_hash_map<int, int> last_load;
    for (int i = 0; i < source_.size(); ++i) {
      if (source_[i].Reads()) last_load[source_[i].buffer] = i;
    }
    for (int i = 0; i < source_.size(); ++i) {
      const bool waits = source_[i].Writes() && last_load[source_[i].buffer] > i;
      if (facts_[i].is_live && !waits) Value(i, 0);
    }
    for (int i = 0; i < source_.size(); ++i) {
      if (facts_[i].is_live) Value(i, 0);
    }
    nest_.blocks.push_back({Level::kRow, begin, static_cast<int>(nest_.instructions.size())});
  }

  void EmitPass(int pass) {
    const int begin = nest_.instructions.size();
    for (int goal : passes_[pass]) {
      if (!source_[goal].Writes()) Value(goal, pass);
      for (int operand : source_[goal].operands) Value(operand, pass);
    }
    for (int goal : passes_[pass]) Value(goal, pass);
    for (int i = 0; i < source_.size(); ++i) {
      Facts& facts = facts_[i];
      if (facts.first_pass == pass && facts.last_reload >= 0) {
        facts.kept_at = ScratchRow(source_[i].dtype, pass);
        scratch_tenants_.push_back(i);
        EmitKeep(i);
      }
      facts.received = -1;
      if (facts.level == Level::kElement) facts.emitted = -1;
    }
    nest_.blocks.push_back({Level::kElement, begin, static_cast<int>(nest_.instructions.size())});
  }

  // Depth first, so that each value is computed close to its use.
  int Value(int i, int pass) {
    Facts& facts = facts_[i];
    if (facts.emitted >= 0) return facts.emitted;
    const bool is_kept = facts.first_pass < pass && facts.last_reload >= pass;
    Instruction instruction = is_kept ? Reload(i) : source_[i];
    for (int& operand : instruction.operands) {
      operand =
          RunsInPass(i) && facts_[operand].is_handed_over ? Receive(operand) : Value(operand, pass);
    }
    if (instruction.kind == Kind::kReduce && nest_.batches_rows) {
      instruction.index.offset =
          nest_.AllocateScratch(instruction.dtype, 2 * kMaxLanes * kMaxLanes);
    }
    return facts.emitted = Emit(std::move(instruction));
  }

  int Emit(Instruction instruction) {
    nest_.instructions.push_back(std::move(instruction));
    return nest_.instructions.size() - 1;
  }

  LoopNest& nest_;
  const std::vector<Instruction> source_;
  std::vector<Facts> facts_;
  std::vector<std::vector<int>> passes_;
  std::vector<int> scratch_tenants_;
};

}  // namespace

void Sequence(LoopNest& nest) { Sequencer(nest).Run(); }

}  // namespace kiln::schedule
