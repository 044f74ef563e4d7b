// Keeps the CPU runtime usable in a forked child, which gets none of its parent's other threads.

#ifndef KILN_PYTHON_NATIVE_FORKING_H_
#define KILN_PYTHON_NATIVE_FORKING_H_

#include "absl/status/status.h"

namespace kiln::python {

// Call it once.
absl::Status InstallForkHandlers();

// A fork, and the interpreter's exit, wait until no thread is in such a scope. So a child finds no
// lock taken and no weight half written. Never nest it, nor wait for the GIL inside it.
class NoForkScope {
 public:
  NoForkScope();
  NoForkScope(const NoForkScope&) = delete;
  NoForkScope& operator=(const NoForkScope&) = delete;
  ~NoForkScope();
};

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_FORKING_H_
