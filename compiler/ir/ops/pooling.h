#ifndef KILN_COMPILER_IR_OPS_POOLING_H_
#define KILN_COMPILER_IR_OPS_POOLING_H_

#include <array>
#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/ir/attributes.h"
#include "tensor/tensor_type.h"

namespace kiln::ops {

// How a pooling's window moves along one axis of an image.
struct PoolAxis {
  int axis = 0;
  int64_t size = 0;
  int64_t stride = 0;
  // The padding before and after the image.
  Dim head, tail;
  // How many places the window takes.
  Dim count;
};
// Height, then width.
using PoolWindow = std::array<PoolAxis, 2>;

// From the attributes of a MaxPool or an AvgPool.
absl::StatusOr<PoolWindow> ReadPoolWindow(const Shape& image, const Attributes& attributes);

}  // namespace kiln::ops

#endif  // KILN_COMPILER_IR_OPS_POOLING_H_
