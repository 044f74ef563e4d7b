#ifndef KILN_COMPILER_ONNX_ELEMENT_TYPE_H_
#define KILN_COMPILER_ONNX_ELEMENT_TYPE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "tensor/dtype.h"

namespace kiln::onnx_import {

// To and from onnx.TensorProto.DataType.
absl::StatusOr<DType> ElementType(int64_t data_type);
int DataType(DType dtype);

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_ELEMENT_TYPE_H_
