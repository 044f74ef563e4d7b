#include "client/mindspore/shim/shared_state.h"

#include <atomic>
#include <cstdlib>

namespace kiln::mindspore {

// The memory follows it.
struct alignas(64) Scratch::Block {
  int64_t bytes;
};

struct SharedState {
  std::atomic<Scratch::Block*> idle[63];
  std::atomic<int> team_size;
};

// The loader binds every use of a unique symbol to its first definition, even among libraries that
// were opened privately. Clang has no attribute for one. A new layout needs a new name.
static_assert(sizeof(SharedState) == 512);
asm(R"(
  .pushsection .bss
  .balign 64
  .type kiln_shared_state_1, %gnu_unique_object
  .size kiln_shared_state_1, 512
kiln_shared_state_1:
  .zero 512
  .popsection
)");
[[gnu::visibility("default")]] extern SharedState shared asm("kiln_shared_state_1");

Scratch::Scratch(int64_t bytes) {
  for (std::atomic<Block*>& slot : shared.idle) {
    if (slot.load(std::memory_order_relaxed) && (block_ = slot.exchange(nullptr))) break;
  }
  if (block_ && block_->bytes >= bytes) return;
  std::free(block_);
  block_ = static_cast<Block*>(std::aligned_alloc(alignof(Block), sizeof(Block) + bytes));
  if (block_) block_->bytes = bytes;
}

Scratch::~Scratch() {
  for (std::atomic<Block*>& slot : shared.idle) {
    if (Block* empty = nullptr; slot.compare_exchange_strong(empty, block_)) return;
  }
  std::free(block_);
}

std::byte* Scratch::data() const {
  return block_ ? reinterpret_cast<std::byte*>(block_ + 1) : nullptr;
}

int TeamSize(const Callbacks& callbacks) {
  const Callbacks::Task note = [](int index, int count, void*) {
    if (index == 0) shared.team_size = count;
    return 0;
  };
  if (shared.team_size == 0) callbacks.parallel(note, nullptr, 0);
  return shared.team_size;
}

}  // namespace kiln::mindspore
