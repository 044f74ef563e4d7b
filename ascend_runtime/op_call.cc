#include "ascend_runtime/op_call.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

namespace kiln::npu {
namespace {

// Real numbers go by their bits: 0.0 is not -0.0, and a NaN is itself.
bool Identical(const OpArgument& a, const OpArgument& b) {
  const double *x = std::get_if<double>(&a), *y = std::get_if<double>(&b);
  return x && y ? std::bit_cast<uint64_t>(*x) == std::bit_cast<uint64_t>(*y) : a == b;
}

}  // namespace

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
         std::ranges::equal(a.arguments, b.arguments, Identical);
}

}  // namespace kiln::npu
