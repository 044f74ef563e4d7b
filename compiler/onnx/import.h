#ifndef KILN_COMPILER_ONNX_IMPORT_H_
#define KILN_COMPILER_ONNX_IMPORT_H_

// The ONNX importer; docs/onnx.md says what it takes. LoadModel calls it for ".onnx" files.

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/frontend/load.h"

namespace kiln {

// Reads a serialised onnx.ModelProto. The model keeps no reference to `bytes`. It never opens a
// file, so external data is an error. Missing ops give one Unimplemented error that lists them all.
absl::StatusOr<Model> ImportOnnx(std::string_view bytes);

// The same for a file, whose external data must be in its folder. Errors do not name `path`.
absl::StatusOr<Model> ImportOnnxFile(const std::filesystem::path& path);

}  // namespace kiln

#endif  // KILN_COMPILER_ONNX_IMPORT_H_
