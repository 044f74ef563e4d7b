// What `kiln mindspore` appends to the shim: one kernel with every size fixed, as tables that are
// used where they are mapped. The shim and its writer are always of one build, so it has no
// version.

#ifndef KILN_CLIENT_MINDSPORE_SHIM_IMAGE_H_
#define KILN_CLIENT_MINDSPORE_SHIM_IMAGE_H_

#include <cstdint>

namespace kiln::mindspore {

// `size` values that lie `offset` bytes after the start of the image.
template <typename T>
struct Table {
  int64_t offset = 0;
  int64_t size = 0;
};

// One of the buffers that MindSpore passes.
struct Argument {
  int64_t bytes = 0;
  // False for the placeholder that stands for an assignment, which is never touched.
  int64_t written = 0;
};

struct Address {
  static constexpr int64_t kWorkspace = -1;
  static constexpr int64_t kImage = -2;

  // One of those two, or the position of an argument.
  int64_t base = 0;
  int64_t offset = 0;
};

struct Step {
  Table<Address> buffers;
  // If not empty, a v1::Kernel for the step library. Otherwise the rest describes a loop nest.
  Table<char> library_call;
  // The offset of its function in the image.
  int64_t entry = 0;
  int64_t items = 0;
  int64_t cycles = 0;
  // For each thread; a multiple of 64.
  int64_t scratch_bytes = 0;
  Table<int64_t> arguments;
};

// Comes first. The image is the library's last segment.
struct Image {
  Table<char> name;
  Table<Argument> arguments;
  Table<Step> steps;
  // A multiple of 64.
  int64_t workspace_bytes = 0;
};

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_SHIM_IMAGE_H_
