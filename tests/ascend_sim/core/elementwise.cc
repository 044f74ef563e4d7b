// Routines that compute each element of a result from the same element of their sources.

#include <algorithm>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/lanes.h"
#include "tests/ascend_sim/core/routine.h"

namespace kiln::ascend_sim {
namespace {

using Operands = std::span<const Operand>;

// How many elements the library leaves to scalar code. The result is the last operand.
int64_t ScalarElements(Operands operands) {
  const Operand& result = operands.back();
  const bool broadcasts = std::ranges::any_of(operands, [&](const Operand& view) {
    return view.space != Space::kValue && view.sizes != result.sizes;
  });
  for (const Operand& view : operands) {
    if (view.space == Space::kValue) continue;
    if (view.strides[2] != 1 || view.misalignment() != result.misalignment()) return result.count();
    for (const int64_t stride : {view.strides[0], view.strides[1]}) {
      if (!broadcasts && stride != 1 && stride % view.per_block() != 0) return result.count();
    }
  }
  const int64_t head = (result.per_block() - result.misalignment()) % result.per_block();
  return result.rows() * std::min(head, result.sizes[2]);
}

// With a broadcast there is no scalar code to fall back to.
void CheckRows(Operands operands) {
  for (const Operand& view : operands) {
    for (int axis = 0; axis < 2 && view.sizes[2] > 1; ++axis) {
      if (view.sizes[axis] > 1 && view.strides[axis] % view.per_block() != 0) {
        Trap("rows that are ", view.strides[axis], " elements apart do not start on blocks");
      }
    }
  }
}

// A source that repeats along the last axis is first spread over a block a row, in the scratch.
void CheckScratch(Operands sources, const Operand& result, const Operand& scratch) {
  int64_t blocks = 0;
  for (const Operand& source : sources) {
    if (source.space == Space::kValue || source.sizes[2] != 1 || result.sizes[2] == 1) continue;
    blocks += source.rows();
  }
  if (scratch.count() < blocks * result.per_block()) {
    Trap("the scratch has ", scratch.count(), " elements, not ", blocks * result.per_block());
  }
}

void CountIfAligned(const Call& call, int operands, int64_t elements) {
  const bool aligned = std::ranges::all_of(call.operands.first(operands), &Operand::aligned);
  call.core.Count(elements, aligned ? 0 : elements);
}

template <typename Lane>
void Compute(const Call& call, Operands sources, const Operand& result) {
  const auto read = [&](int i) {
    return Read<Lane>(call.core, sources[i].As(result.type).Broadcast(result.sizes), i);
  };
  Lane* a = read(0);
  Apply(call.operation, a, sources.size() == 1 ? Lanes<Lane>(1, result.count()) : read(1),
        result.count());
  Write(call.core, result, a);
}

template <typename Lane>
void CompareLanes(const Call& call) {
  const Extents& sizes = call[0].sizes;
  const int64_t count = call[0].count();
  const Lane* a = Read<Lane>(call.core, call[0], 0);
  const Lane* b = Read<Lane>(call.core, call[1].Resized(sizes), 1);
  uint8_t* mask = Lanes<uint8_t>(0, count);
  const int wanted = call.option;
  for (int64_t i = 0; i < count; ++i) {
    const int outcome = a[i] < b[i]    ? kLess
                        : a[i] == b[i] ? kEqual
                        : a[i] > b[i]  ? kGreater
                                       : kUnordered;
    mask[i] = (outcome & wanted) != 0;
  }
  Write(call.core, call[2].Resized(sizes), mask);
}

// Reads the operands as `type`, whose lanes must keep every bit.
template <typename Lane>
void SelectLanes(const Call& call, const uint8_t* mask, Type type) {
  const Operand result = call[3].As(type);
  Lane* a = Read<Lane>(call.core, call[1].As(type).Resized(result.sizes), 0);
  const Lane* b = Read<Lane>(call.core, call[2].As(type).Resized(result.sizes), 1);
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    const Lane chosen = a[i], other = b[i];
    a[i] = mask[i] ? chosen : other;
  }
  Write(call.core, result, a);
}

const uint8_t* ReadCondition(const Call& call) {
  Operand condition = call[0].Resized(call[3].sizes);
  if (condition.type == Type::kBit) return Read<uint8_t>(call.core, condition, 0);
  // Bytes hold eight conditions each, unless they choose between 64-bit values.
  if (Bits(call[3].type) < 64) {
    condition.offset *= 8;
    return Read<uint8_t>(call.core, condition.As(Type::kBit), 0);
  }
  const int64_t* bytes = Read<int64_t>(call.core, condition, 0);
  uint8_t* mask = Lanes<uint8_t>(0, condition.count());
  std::transform(bytes, bytes + condition.count(), mask, [](int64_t byte) { return byte != 0; });
  return mask;
}

}  // namespace

void Elementwise(const Call& call) {
  const size_t arity = IsUnary(call.operation) ? 1 : 2;
  const Operands sources = call.operands.first(arity);
  const Operand result = IsBitwise(call.operation) ? call[arity].Raw() : call[arity];
  if (result.count() == 0) return;
  const int64_t scalar = ScalarElements(call.operands.first(arity + 1));
  call.core.Count(result.count(), scalar);
  if (scalar == 0) CheckRows(call.operands.first(arity + 1));
  if (result.type == Type::kBit) return Compute<uint8_t>(call, sources, result);
  if (scalar == 0 && call.operands.size() > arity + 1)
    CheckScratch(sources, result, call[arity + 1]);
  (IsReal(result.type) ? Compute<float> : Compute<int64_t>)(call, sources, result);
}

void Compare(const Call& call) {
  CountIfAligned(call, 3, call[0].count());
  (IsReal(call[0].type) ? CompareLanes<float> : CompareLanes<int64_t>)(call);
}

void Select(const Call& call) {
  const Operand& result = call[3];
  const int bits = Bits(result.type);
  if (bits == 64 && call[0].type == Type::kBit) {
    call.core.Count(result.count(), result.count());
  } else {
    CountIfAligned(call, 4, result.count());
  }
  const uint8_t* mask = ReadCondition(call);
  if (bits == 32) return SelectLanes<float>(call, mask, Type::kFloat);
  SelectLanes<int64_t>(call, mask, Unsigned(bits));
}

void MultiplyExtended(const Call& call) {
  const Operand& high = call[2];
  CountIfAligned(call, 4, high.count());
  int64_t* product = Read<int64_t>(call.core, call[0].Broadcast(high.sizes), 0);
  Apply(Operation::kMultiply, product, Read<int64_t>(call.core, call[1].Broadcast(high.sizes), 1),
        high.count());
  Write(call.core, call[3].Resized(high.sizes), product);
  for (int64_t i = 0; i < high.count(); ++i) product[i] >>= Bits(high.type);
  Write(call.core, high, product);
}

}  // namespace kiln::ascend_sim
