// The functions of kiln._native. python/kiln/_native.pyi has their arguments and results.

#ifndef KILN_PYTHON_NATIVE_FUNCTIONS_H_
#define KILN_PYTHON_NATIVE_FUNCTIONS_H_

#include <span>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "python/native/interpreter.h"

namespace kiln::python {

// What the handle of a program holds. That of a client holds a std::shared_ptr<Client>.
struct Compiled {
  CompiledProgram program;
  CompileOptions options;
};

// A new tuple of integers and, for symbolic sizes, strings; or null.
PyObject* NewShape(const TensorType& type);

// compiling.cc
absl::StatusOr<Ref> Connect(PyObject* arguments);
absl::StatusOr<Ref> Compile(PyObject* arguments);
absl::StatusOr<Ref> Stats(PyObject* arguments);

// running.cc
absl::StatusOr<Ref> Load(PyObject* arguments);
absl::StatusOr<Ref> Run(PyObject* module, std::span<PyObject* const> arguments);
absl::StatusOr<Ref> Prepare(PyObject* arguments);
absl::StatusOr<Ref> ReadWeights(PyObject* arguments);

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_FUNCTIONS_H_
