#ifndef KILN_TESTS_ASCEND_SIM_CORE_CORE_H_
#define KILN_TESTS_ASCEND_SIM_CORE_CORE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "tests/ascend_sim/core/element.h"

namespace kiln::ascend_sim {

// The unit in which the on-chip buffer is moved and aligned.
inline constexpr int kBlockBytes = 32;

// LLVM's address spaces, and one for an operand that is a plain value.
enum class Space : uint8_t { kStack = 0, kGlobal = 1, kOnChip = 6, kValue };

using Extents = std::array<int64_t, 3>;

// An argument of a library routine: a strided view, with leading axes of size 1 if its rank is
// under three. A plain value is a view of `base` itself, with strides of 0.
struct Operand {
  Space space = Space::kValue;
  Type type = Type::kInt64;
  int rank = 0;
  uint64_t base = 0;
  int64_t offset = 0;
  Extents sizes = {1, 1, 1};
  Extents strides = {0, 0, 0};

  int64_t count() const { return sizes[0] * sizes[1] * sizes[2]; }
  int64_t rows() const { return sizes[0] * sizes[1]; }
  int64_t per_block() const { return kBlockBytes * 8 / Bits(type); }
  // How many elements into a block the first one lies.
  int64_t misalignment() const { return (base * 8 / Bits(type) + offset) % per_block(); }
  // Whether vector instructions can reach it: rows that are contiguous and start on blocks.
  bool aligned() const;

  // The same memory, walked over other sizes.
  Operand Resized(const Extents& new_sizes) const;
  // Likewise, but axes of size 1 repeat.
  Operand Broadcast(const Extents& new_sizes) const;
  Operand As(Type new_type) const;
  // The elements' bits, as unsigned integers.
  Operand Raw() const { return As(Unsigned(Bits(type))); }
};

struct Counters {
  int64_t read_bytes = 0;
  int64_t written_bytes = 0;
  int64_t vector_elements = 0;
  int64_t scalar_elements = 0;
};

// The host's copy of `bytes` at a device address. Traps unless one allocation holds them all.
using GlobalMemory = std::function<uint8_t*(uint64_t address, uint64_t bytes)>;

// The state of a vector core. Every access to memory goes through it, and traps if out of bounds.
class Core {
 public:
  Core(int64_t on_chip_bytes, GlobalMemory global);

  // Forgets all that the previous block left.
  void Start(int64_t stack_bytes);

  uint8_t* Locate(Space space, uint64_t address, uint64_t bytes);
  // Where the view's `base` is, once all of its elements are known to be in bounds.
  uint8_t* Locate(const Operand& view);

  // The flags by which the core's pipes wait for each other.
  void SetFlag(uint64_t from, uint64_t to, uint64_t id);
  void WaitFlag(uint64_t from, uint64_t to, uint64_t id);

  // Accounts for a routine, of whose elements `scalar` are handled one by one.
  void Count(int64_t elements, int64_t scalar) {
    counters.vector_elements += elements - scalar;
    counters.scalar_elements += scalar;
  }

  uint64_t control = 0;
  Counters counters;

 private:
  bool& Flag(uint64_t from, uint64_t to, uint64_t id);

  std::vector<uint8_t> on_chip_;
  std::vector<uint8_t> stack_;
  GlobalMemory global_;
  std::array<bool, 16 * 16 * 8> flags_ = {};
};

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_CORE_H_
