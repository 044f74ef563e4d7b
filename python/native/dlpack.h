#ifndef KILN_PYTHON_NATIVE_DLPACK_H_
#define KILN_PYTHON_NATIVE_DLPACK_H_

#include "absl/status/statusor.h"
#include "python/native/interpreter.h"

namespace kiln::python {

// A NumPy array over the memory of what `__dlpack__` returned. NumPy's own from_dlpack knows no
// bfloat16, and before NumPy 2.1 makes every array read-only.
absl::StatusOr<Ref> ArrayFromDlpack(PyObject* capsule);

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_DLPACK_H_
