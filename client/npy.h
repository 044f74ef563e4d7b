// NumPy's .npy files. NumPy knows bfloat16 only through ml_dtypes, and stores it as two raw bytes.

#ifndef KILN_CLIENT_NPY_H_
#define KILN_CLIENT_NPY_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "tensor/tensor.h"

namespace kiln {

// Reads versions 1 to 3, in either byte order and either order of dimensions. Errors start with
// `path`.
absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path);

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace kiln

#endif  // KILN_CLIENT_NPY_H_
