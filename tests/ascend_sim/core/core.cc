#include "tests/ascend_sim/core/core.h"

#include <utility>

#include "tests/ascend_sim/core/failure.h"

namespace kiln::ascend_sim {

bool Operand::aligned() const {
  if (space == Space::kValue) return true;
  if (misalignment() != 0) return false;
  return count() == 1 ||
         (strides[2] == 1 && strides[1] % per_block() == 0 && strides[0] % per_block() == 0);
}

Operand Operand::Resized(const Extents& new_sizes) const {
  Operand result = *this;
  result.sizes = new_sizes;
  return result;
}

Operand Operand::Broadcast(const Extents& new_sizes) const {
  Operand result = Resized(new_sizes);
  for (int axis = 0; axis < 3; ++axis) {
    if (sizes[axis] == 1) result.strides[axis] = 0;
  }
  return result;
}

Operand Operand::As(Type new_type) const {
  Operand result = *this;
  result.type = new_type;
  return result;
}

Core::Core(int64_t on_chip_bytes, GlobalMemory global)
    : on_chip_(on_chip_bytes), global_(std::move(global)) {}

void Core::Start(int64_t stack_bytes) {
  on_chip_.assign(on_chip_.size(), kPoison);
  stack_.assign(stack_bytes, kPoison);
  flags_ = {};
  control = 0;
}

uint8_t* Core::Locate(Space space, uint64_t address, uint64_t bytes) {
  if (space == Space::kGlobal) return global_(address, bytes);
  std::vector<uint8_t>& memory = space == Space::kOnChip ? on_chip_ : stack_;
  if (address > memory.size() || bytes > memory.size() - address) {
    Trap(bytes, " bytes at ", static_cast<int64_t>(address), " are outside the ", memory.size(),
         space == Space::kOnChip ? " of the on-chip buffer" : " of the stack");
  }
  return memory.data() + address;
}

uint8_t* Core::Locate(const Operand& view) {
  if (view.space == Space::kValue) {
    return reinterpret_cast<uint8_t*>(const_cast<uint64_t*>(&view.base));
  }
  __int128 first = view.offset;
  __int128 last = view.offset;
  for (int axis = 0; axis < 3; ++axis) {
    if (view.sizes[axis] == 0) return nullptr;
    (view.strides[axis] < 0 ? first : last) += __int128{view.sizes[axis] - 1} * view.strides[axis];
  }
  const __int128 begin = (first * Bits(view.type)) >> 3;
  const __int128 end = ((last + 1) * Bits(view.type) + 7) >> 3;
  if (begin < INT64_MIN / 2 || end > INT64_MAX / 2) Trap("a view is larger than the address space");
  const auto skipped = static_cast<int64_t>(begin);
  return Locate(view.space, view.base + skipped, end - begin) - skipped;
}

bool& Core::Flag(uint64_t from, uint64_t to, uint64_t id) {
  if (from >= 16 || to >= 16 || id >= 8) Trap("no flag ", id, " from pipe ", from, " to ", to);
  return flags_[(from * 16 + to) * 8 + id];
}

void Core::SetFlag(uint64_t from, uint64_t to, uint64_t id) {
  if (std::exchange(Flag(from, to, id), true)) {
    Trap("flag ", id, " from pipe ", from, " to ", to, " is set twice");
  }
}

void Core::WaitFlag(uint64_t from, uint64_t to, uint64_t id) {
  if (!std::exchange(Flag(from, to, id), false)) {
    Fail(kVectorCoreTimeout, "nothing sets flag ", id, " from pipe ", from, " to ", to);
  }
}

}  // namespace kiln::ascend_sim
