// Routines that put elements in other places, or count them.

#include <algorithm>
#include <numeric>
#include <utility>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/lanes.h"
#include "tests/ascend_sim/core/routine.h"

namespace kiln::ascend_sim {
namespace {

void CopyAndCount(Core& core, const Operand& from, const Operand& to, bool vector) {
  Copy(core, from, to);
  core.Count(to.count(), vector ? 0 : to.count());
}

// Every `channels`-th element of each row, from `channel` on.
Operand Channel(Operand view, int64_t channel, int64_t channels) {
  view.offset += channel * view.strides[2];
  view.strides[2] *= channels;
  view.sizes[2] /= channels;
  return view;
}

}  // namespace

void Broadcast(const Call& call) {
  const Operand &from = call[0], &to = call[1];
  const bool vector = from.rank == 0 ? to.aligned() : from.rank == 1 || from.misalignment() == 0;
  CopyAndCount(call.core, from.Broadcast(to.sizes), to, vector);
}

void Transpose(const Call& call) {
  Operand from = call[0];
  const Operand& to = call[1];
  const int first = 3 - from.rank;
  bool vector = from.aligned() && to.aligned();
  if (call.axis == 2 && Bits(to.type) == 32) {
    vector &= from.strides[first] % 16 == 0 || to.strides[first] % 16 == 0;
  }
  std::swap(from.sizes[first], from.sizes[call.axis]);
  std::swap(from.strides[first], from.strides[call.axis]);
  CopyAndCount(call.core, from, to.Resized(from.sizes), vector);
}

void Flip(const Call& call) {
  Operand from = call[0];
  from.offset += (from.sizes[2] - 1) * from.strides[2];
  from.strides[2] = -from.strides[2];
  CopyAndCount(call.core, from, call[1].Resized(from.sizes), /*vector=*/false);
}

void Interleave(const Call& call) {
  const bool vector = std::ranges::all_of(call.operands.first(3), &Operand::aligned);
  for (int i = 0; i < 2; ++i) {
    CopyAndCount(call.core, call[i], Channel(call[2], i, 2).Resized(call[i].sizes), vector);
  }
}

void Deinterleave(const Call& call) {
  const Operand &from = call[0], &to = call[1];
  if (to.count() == 0) return;
  const int64_t channels = std::max<int64_t>(from.sizes[2] / to.sizes[2], 1);
  CopyAndCount(call.core, Channel(from, call.option, channels).Resized(to.sizes), to,
               from.misalignment() == 0 && to.misalignment() == 0);
}

void Gather(const Call& call) {
  const Operand &table = call[0], &indices = call[1];
  const int64_t* values = Read<int64_t>(call.core, table.Raw(), 0);
  int64_t* chosen = Read<int64_t>(call.core, indices, 1);
  for (int64_t i = 0, size = table.count(); i < indices.count(); ++i) {
    const int64_t index = size == 1 ? 0 : chosen[i];
    if (index < 0 || index >= size) Trap("the index ", index, " is outside ", size, " elements");
    chosen[i] = values[index];
  }
  Write(call.core, call[2].Raw().Resized(indices.sizes), chosen);
  call.core.Count(indices.count(), indices.aligned() && call[2].aligned() ? 0 : indices.count());
}

void Compress(const Call& call) {
  const Operand &from = call[0], &mask = call[1];
  if (from.count() == 0 || from.count() != mask.count()) return;
  const bool vector = std::ranges::all_of(call.operands.first(3), &Operand::aligned);
  call.core.Count(from.count(), vector ? 0 : from.count());
  int64_t* values = Read<int64_t>(call.core, from.Raw(), 0);
  const uint8_t* keep = Read<uint8_t>(call.core, mask, 0);
  int64_t kept = 0;
  for (int64_t i = 0; i < from.count(); ++i) {
    if (keep[i]) values[kept++] = values[i];
  }
  Write(call.core, call[2].Raw().Resized({1, 1, kept}), values);
  Write(call.core, call[3].Resized({1, 1, 1}), &kept);
}

// Equal values keep their order, and a NaN counts as the largest.
void Sort(const Call& call) {
  const Operand& from = call[0];
  if (!from.aligned() || !call[1].aligned()) Trap("the operands are not aligned");
  const int64_t count = from.count();
  call.core.Count(count, 0);
  const float* values = Read<float>(call.core, from, 0);
  int64_t* order = Lanes<int64_t>(0, count);
  std::iota(order, order + count, 0);
  const bool descending = call.operands.back().base;
  std::stable_sort(order, order + count, [=](int64_t i, int64_t j) {
    const float a = values[descending ? j : i], b = values[descending ? i : j];
    return a < b || (a == a && b != b);
  });
  float* sorted = Lanes<float>(1, count);
  std::transform(order, order + count, sorted, [=](int64_t i) { return values[i]; });
  Write(call.core, call[1].Resized(from.sizes), sorted);
  if (call.option) Write(call.core, call[2].Resized(from.sizes), order);
}

void Arange(const Call& call) {
  const Operand& to = call[0];
  if (call.operands.size() != 2 + to.rank) Trap("each axis needs a step");
  if (to.rank == 1 && to.misalignment() != 0) Trap("the result is not aligned");
  call.core.Count(to.count(), to.rank == 1 && to.aligned() && Bits(to.type) < 64 ? 0 : to.count());
  Extents steps = {};
  for (int i = 0; i < to.rank; ++i) steps[3 - to.rank + i] = call[2 + i].base;
  int64_t* values = Lanes<int64_t>(0, to.count());
  for (int64_t row = 0, length = to.sizes[2]; row < to.rows(); ++row) {
    const int64_t start =
        call[1].base + row / to.sizes[1] * steps[0] + row % to.sizes[1] * steps[1];
    for (int64_t k = 0; k < length; ++k) values[row * length + k] = start + k * steps[2];
  }
  if (!IsReal(to.type)) return Write(call.core, to, values);
  float* reals = Lanes<float>(0, to.count());
  std::copy_n(values, to.count(), reals);
  Write(call.core, to, reals);
}

}  // namespace kiln::ascend_sim
