// Routines that move data between global memory and the on-chip buffer, and within the buffer.

#include <algorithm>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/lanes.h"
#include "tests/ascend_sim/core/routine.h"

namespace kiln::ascend_sim {
namespace {

// The elements of each row that come before its first whole block.
int64_t Head(const Operand& view) {
  return std::min((view.per_block() - view.misalignment()) % view.per_block(), view.sizes[2]);
}

// The transfer engine moves bursts: whole rows if both sides are contiguous, else single elements.
bool MovesRows(const Operand& chip, const Operand& global) {
  return chip.count() == 1 || (chip.strides[2] == 1 && global.strides[2] == 1);
}

bool FallsBackToScalar(const Operand& chip, const Operand& global) {
  bool whole_blocks = true;
  for (int axis = 3 - chip.rank; axis < 3; ++axis) {
    if (chip.strides[axis] % chip.per_block() == 0) continue;
    if (chip.strides[axis] != 1 && chip.sizes[axis] > 1) return true;
    whole_blocks = false;
  }
  if (chip.misalignment() != 0 && chip.strides[2] != 1) return true;
  const bool transposed =
      chip.rank > 1 && (global.strides[1] < global.strides[2] || chip.strides[1] < chip.strides[2]);
  return !MovesRows(chip, global) && transposed && !whole_blocks;
}

// On the chip each burst starts on a block, whatever the strides say.
void CheckBursts(const Operand& chip, const Operand& global) {
  for (int axis = 0; axis < (MovesRows(chip, global) ? 2 : 3); ++axis) {
    if (chip.sizes[axis] > 1 && chip.strides[axis] % chip.per_block() != 0) {
      Trap("bursts that are ", chip.strides[axis], " elements apart do not start on blocks");
    }
  }
}

// A load fills the rest of each burst's last block.
void PadBursts(Core& core, const Operand& chip, const Operand& global, const Operand& padding) {
  const bool rows = MovesRows(chip, global);
  const int64_t length = rows ? chip.sizes[2] : 1;
  if (Head(chip) == length) return;
  const int64_t rest = -(chip.misalignment() + length) & (chip.per_block() - 1);
  for (int64_t burst = 0; rest > 0 && burst < chip.sizes[2] / length; ++burst) {
    Operand tails = chip.Resized({chip.sizes[0], chip.sizes[1], rest});
    tails.offset += burst * chip.strides[2] + length;
    tails.strides[2] = 1;
    Operand first = padding.Resized(tails.sizes);
    first.offset += burst * first.strides[2];
    first.strides[2] = 0;
    Copy(core, first, tails);
  }
}

template <typename Lane>
void Combine(Core& core, Operation operation, const Operand& chip, const Operand& global) {
  Lane* result = Read<Lane>(core, global, 0);
  Apply(operation, result, Read<Lane>(core, chip, 1), chip.count());
  Write(core, global, result);
}

}  // namespace

void Load(const Call& call) {
  enum PadMode { kZero, kFirstElement, kValue };
  const Operand& global = call[0];
  const Operand chip = call[1].Resized(global.sizes);
  if (global.count() == 0) return;
  const Operand padding = call[2].base == kValue          ? call[3]
                          : call[2].base == kFirstElement ? chip
                                                          : Operand{.type = chip.type};
  Copy(call.core, global, chip);
  call.core.counters.read_bytes += global.count() * Bits(global.type) / 8;

  Operand padded = chip;
  if (const auto left = static_cast<int64_t>(call[4].base); left > 0) {
    padded.offset -= left * chip.strides[2];
    const Extents sizes = {chip.sizes[0], chip.sizes[1], left};
    Copy(call.core, padding.Resized({chip.sizes[0], chip.sizes[1], 1}).Broadcast(sizes),
         padded.Resized(sizes));
    padded.sizes[2] += left;
  }
  if (FallsBackToScalar(padded, global) || (chip.strides[2] == 1 && !MovesRows(chip, global))) {
    return call.core.Count(chip.count(), chip.count());
  }
  CheckBursts(chip, global);
  PadBursts(call.core, MovesRows(chip, global) ? padded : chip, global, padding);
  call.core.Count(chip.count(), chip.rows() * std::min(Head(padded), chip.sizes[2]));
}

void Store(const Call& call) {
  constexpr Operation kAtomics[] = {Operation::kNone, Operation::kAdd, Operation::kMax,
                                    Operation::kMin};
  const Operand& chip = call[0];
  const Operand global = call[1].Resized(chip.sizes);
  if (chip.count() == 0) return;
  const bool fallback = FallsBackToScalar(chip, global);
  if (!fallback) CheckBursts(chip, global);
  const int64_t scalar = fallback ? chip.count() : chip.rows() * Head(chip);
  call.core.Count(chip.count(), scalar);
  call.core.counters.written_bytes += global.count() * Bits(global.type) / 8;

  const uint64_t atomic = call[2].base;
  if (atomic == 0) return Copy(call.core, chip, global);
  if (atomic >= std::size(kAtomics)) Trap("unknown atomic kind ", atomic);
  if (scalar > 0) Trap("an atomic store must be aligned");
  (IsReal(chip.type) ? Combine<float> : Combine<int64_t>)(call.core, kAtomics[atomic], chip,
                                                          global);
}

void Move(const Call& call) {
  const Operand& from = call[0];
  const Operand to = call[1].Resized(from.sizes);
  Copy(call.core, from, to);

  const auto dense = [](const Operand& view) {
    return view.strides[2] == 1 && (view.sizes[1] == 1 || view.strides[1] == view.sizes[2]);
  };
  const auto shifted = [](Operand view) {
    view.offset -= view.misalignment();
    return view.aligned();
  };
  // Rows can also be packed together, if their elements have 16 or 32 bits.
  const bool packs = from.aligned() && (Bits(to.type) == 16 || Bits(to.type) == 32);
  int64_t scalar = from.count();
  if (call.option == 0 && from.misalignment() == to.misalignment()) {
    if (shifted(from) && shifted(to)) scalar = from.rows() * Head(from);
    if (to.misalignment() == 0 && dense(to) && (packs || dense(from))) scalar = 0;
  }
  call.core.Count(from.count(), scalar);
}

}  // namespace kiln::ascend_sim
