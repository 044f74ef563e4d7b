// How MindSpore calls a fused kernel on the CPU.

#ifndef KILN_CLIENT_MINDSPORE_SHIM_CONVENTION_H_
#define KILN_CLIENT_MINDSPORE_SHIM_CONVENTION_H_

#include <cstddef>

namespace kiln::mindspore {

struct Callbacks {
  using Task = int (*)(int index, int count, void* data);

  // Runs the task once on each of MindSpore's threads, and waits. It ignores `hint`.
  int (*parallel)(Task task, void* data, int hint);
  void* (*allocate)(size_t bytes);
  void (*release)(void* memory);
  void* spare;
};

// The library NAME.so exports this as NAME_kernel. It gets the Callbacks, the inputs and then the
// outputs: dense, and aligned to only 16 bytes. It has no way to report an error.
using KernelFunction = void (*)(void** arguments);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_SHIM_CONVENTION_H_
