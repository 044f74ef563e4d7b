// A call of an aclnn op, less the addresses of its tensors.

#ifndef KILN_ASCEND_RUNTIME_OP_CALL_H_
#define KILN_ASCEND_RUNTIME_OP_CALL_H_

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ascend_runtime/acl.h"
#include "ascend_runtime/cann.h"
#include "tensor/ascend_abi.h"
#include "tensor/dtype.h"

namespace kiln::npu {

// A strided window on a buffer, counted in elements.
struct OpTensor {
  DType dtype = DType::kFloat32;
  acl::Format format = acl::Format::kNd;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;
  bool written = false;

  int64_t elements() const;
  // Whether the elements follow each other in row-major order.
  bool is_dense() const;

  friend bool operator==(const OpTensor&, const OpTensor&) = default;
  template <typename State>
  friend State AbslHashValue(State state, const OpTensor& t) {
    return State::combine(std::move(state), t.dtype, t.format, t.shape, t.strides, t.offset,
                          t.written);
  }
};

// Which of its results an op is to compute.
using OutputMask = std::array<bool, 3>;

// An int64_t stands for any integer, for a bool, and as 0 for an optional tensor that is left out.
using OpArgument = std::variant<OpTensor, int64_t, std::vector<int64_t>, OutputMask>;

struct OpCall {
  // For errors. It is the functions that identify the op.
  std::string name;
  OpFunctions functions;
  std::vector<OpArgument> arguments;

  friend bool operator==(const OpCall& a, const OpCall& b);
  template <typename State>
  friend State AbslHashValue(State state, const OpCall& call) {
    return State::combine(std::move(state), call.functions.get_workspace_size, call.arguments);
  }
};

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_OP_CALL_H_
