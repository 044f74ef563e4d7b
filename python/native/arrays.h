// NumPy arrays. Only this file's source sees NumPy's C API.

#ifndef KILN_PYTHON_NATIVE_ARRAYS_H_
#define KILN_PYTHON_NATIVE_ARRAYS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "python/native/interpreter.h"
#include "tensor/tensor_type.h"

namespace kiln::python {

// Comes before everything else here.
absl::Status ImportNumpy();

// The numpy.dtype, borrowed, or null with an exception set. Only bfloat16 imports ml_dtypes.
PyObject* NumpyDType(DType dtype);

struct ArrayView {
  void* data;
  std::span<const int64_t> shape;
  bool writable;
};

// Nothing, unless `object` is an array that a kernel can use where it is: of this element type in
// the machine's byte order, dense, row-major, and aligned as its elements are.
std::optional<ArrayView> ViewDense(PyObject* object, DType dtype);

// An array over memory that `owner` keeps alive. Strides are in bytes; none means dense.
absl::StatusOr<Ref> NewArray(DType dtype, const ArrayView& view, Ref owner,
                             std::span<const int64_t> strides = {});
// A dense, writable one, of a static type.
absl::StatusOr<Ref> NewArray(const TensorType& type, void* data, Ref owner);

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_ARRAYS_H_
