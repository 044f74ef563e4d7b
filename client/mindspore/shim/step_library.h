// Kiln's CPU runtime as the shim sees it. It runs the steps that are not loop nests, and is loaded
// only by a kernel that has one, with private copies of oneDNN and the C++ library.

#ifndef KILN_CLIENT_MINDSPORE_SHIM_STEP_LIBRARY_H_
#define KILN_CLIENT_MINDSPORE_SHIM_STEP_LIBRARY_H_

#include <cstdint>

namespace kiln::mindspore {

// Holds the library's path in a job's environment, so that kernels hold none.
inline constexpr char kStepLibraryVariable[] = "KILN_MINDSPORE_STEP_LIBRARY";
inline constexpr char kStepLibrarySymbol[] = "kiln_step_library";

struct StepLibrary {
  // Does not return.
  using Fail = void (*)(const char* cause);
  struct Call {
    const void* kernel;
    int64_t scratch_bytes;
  };

  // Takes a serialized v1::Kernel without symbols. The result lasts as long as the process.
  Call (*prepare)(const char* kernel, int64_t bytes, Fail fail);
  void (*run)(const Call& call, void* const* buffers, int64_t count, void* scratch, Fail fail);
};

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_SHIM_STEP_LIBRARY_H_
