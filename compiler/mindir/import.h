// The MindIR importer; docs/mindir.md says what it takes. LoadModel calls it for ".mindir" files.

#ifndef KILN_COMPILER_MINDIR_IMPORT_H_
#define KILN_COMPILER_MINDIR_IMPORT_H_

#include "absl/status/statusor.h"
#include "compiler/frontend/model.h"
#include "compiler/frontend/model_file.h"

namespace kiln::mindir {

// The graph is functional, and its large constants are still in place. Missing ops give one
// Unimplemented error that lists them all, and so does a release that wrote another form.
absl::StatusOr<Model> Import(ModelFile& file);

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_IMPORT_H_
