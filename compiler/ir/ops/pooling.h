#ifndef KILN_COMPILER_IR_OPS_POOLING_H_
#define KILN_COMPILER_IR_OPS_POOLING_H_

#include <cstdint>
#include <vector>

#include "compiler/ir/builder.h"

namespace kiln::ops {

// How a pooling's window moves along one axis of an image.
struct PoolAxis {
  int axis = 0;
  int64_t size = 0;
  int64_t stride = 0;
  int64_t dilation = 0;
  // The image's size, and how far before its start the first window starts.
  Dim length, head;
  // How many places the window takes.
  Dim count;

  Dim extent() const { return (Dim(size) - 1) * dilation + 1; }
  // How far past the image's end the last window ends. Negative if it ends short of it.
  Dim tail() const { return (count - 1) * stride + extent() - head - length; }
};
using PoolWindow = std::vector<PoolAxis>;

// Of a Pool or a PoolGrad whose first operand has that shape.
PoolWindow WindowOf(const Node& pooling, const Shape& operand);

// A Pool or a PoolGrad as gathers, reductions and scatters, for where no library takes it.
Value SpellOutPooling(const Node& pooling, absl::Span<const Value> operands);

}  // namespace kiln::ops

#endif  // KILN_COMPILER_IR_OPS_POOLING_H_
