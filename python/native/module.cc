#include "absl/status/status_macros.h"
#include "python/native/arrays.h"
#include "python/native/dlpack.h"
#include "python/native/forking.h"
#include "python/native/functions.h"

namespace kiln::python {
namespace {

absl::StatusOr<Ref> FromDlpack(PyObject* arguments) {
  PyObject* capsule;
  if (!PyArg_ParseTuple(arguments, "O", &capsule)) return PythonError();
  return ArrayFromDlpack(capsule);
}

absl::StatusOr<Ref> CreateModule() {
  static PyMethodDef functions[] = {
      Function<Connect>("connect"),
      Function<Compile>("compile"),
      Function<Stats>("stats"),
      Function<Load>("load"),
      FastFunction<Run>("run"),
      Function<Prepare>("prepare"),
      Function<ReadWeights>("read_weights"),
      Function<FromDlpack>("from_dlpack"),
      {},
  };
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "kiln._native", nullptr, -1, functions};
  ABSL_RETURN_IF_ERROR(ImportNumpy());
  static const absl::Status installed = InstallForkHandlers();
  ABSL_RETURN_IF_ERROR(installed);
  return Own(PyModule_Create(&module));
}

}  // namespace
}  // namespace kiln::python

PyMODINIT_FUNC PyInit__native() { return kiln::python::ToPython(kiln::python::CreateModule()); }
