#ifndef KILN_PYTHON_NATIVE_OUTPUTS_H_
#define KILN_PYTHON_NATIVE_OUTPUTS_H_

#include "absl/status/statusor.h"
#include "python/native/interpreter.h"
#include "tensor/tensor_type.h"

namespace kiln::python {

struct Output {
  Ref array;
  void* data;
};

// An array of a static type with undefined elements, aligned to 64 bytes. A large one reuses the
// memory of an earlier one that Python has freed, since fresh pages cost more than most kernels.
absl::StatusOr<Output> NewOutput(const TensorType& type);

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_OUTPUTS_H_
