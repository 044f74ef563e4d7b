#include "ascend_runtime/op_call.h"

#include <functional>
#include <numeric>

namespace kiln::npu {

int64_t OpTensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool OpTensor::is_dense() const {
  int64_t stride = 1;
  for (int axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

bool operator==(const OpCall& a, const OpCall& b) {
  return a.functions.get_workspace_size == b.functions.get_workspace_size &&
         a.arguments == b.arguments;
}

}  // namespace kiln::npu
