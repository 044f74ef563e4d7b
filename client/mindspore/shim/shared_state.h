// What all of a process's kernels share, although each is a library of its own.

#ifndef KILN_CLIENT_MINDSPORE_SHIM_SHARED_STATE_H_
#define KILN_CLIENT_MINDSPORE_SHIM_SHARED_STATE_H_

#include <cstddef>
#include <cstdint>

#include "client/mindspore/shim/convention.h"

namespace kiln::mindspore {

// Memory for one launch, aligned to 64 bytes. It is kept for the next launch of any kernel, so a
// process holds one block for each launch under way, and touches no new page once it is warm.
class Scratch {
 public:
  explicit Scratch(int64_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Null if there is not enough memory.
  std::byte* data() const;

  struct Block;

 private:
  Block* block_ = nullptr;
};

// How many threads the callback ran its task on when it was first asked.
int TeamSize(const Callbacks& callbacks);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_SHIM_SHARED_STATE_H_
