#ifndef KILN_COMPILER_ONNX_IMPORT_H_
#define KILN_COMPILER_ONNX_IMPORT_H_

#include "absl/status/statusor.h"
#include "compiler/frontend/model.h"
#include "compiler/frontend/model_file.h"

namespace kiln {

// The ONNX importer, behind LoadModel and DecodeModel; docs/onnx.md says what it takes. Missing ops
// give one Unimplemented error that lists them all. Large constants are left in the graph.
absl::StatusOr<Model> ImportOnnx(ModelFile& file);

}  // namespace kiln

#endif  // KILN_COMPILER_ONNX_IMPORT_H_
