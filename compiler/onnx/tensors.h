#ifndef KILN_COMPILER_ONNX_TENSORS_H_
#define KILN_COMPILER_ONNX_TENSORS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "compiler/frontend/model_file.h"
#include "onnx/onnx_pb.h"
#include "tensor/tensor.h"

namespace kiln::onnx_import {

// The fields that ModelFile::Parse is to leave in the file.
WeightFields InitializerFields();

// The elements are in `file` at `extent`, in an external file, or in `proto` itself.
absl::StatusOr<Tensor> ReadTensor(const onnx::TensorProto& proto, ModelFile& file,
                                  std::optional<Extent> extent = std::nullopt);

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_TENSORS_H_
