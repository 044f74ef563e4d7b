#include "python/native/interpreter.h"

#include <unistd.h>

#include "absl/cleanup/cleanup.h"

namespace kiln::python {

absl::Status PythonError() { return absl::UnknownError("a Python exception"); }

PyObject* NewText(std::string_view text) {
  return PyUnicode_DecodeUTF8(text.empty() ? "" : text.data(), text.size(), "backslashreplace");
}

PyObject* Raise(const absl::Status& status) {
  if (PyErr_Occurred()) return nullptr;
  const Ref module(PyImport_ImportModule("kiln._error"));
  const Ref type(module ? PyObject_GetAttrString(module.get(), "Error") : nullptr);
  const Ref error(type ? PyObject_CallFunction(type.get(), "NN", NewText(status.message()),
                                               NewText(absl::StatusCodeToString(status.code())))
                       : nullptr);
  if (error) PyErr_SetObject(type.get(), error.get());
  return nullptr;
}

void Reenter(PyThreadState* thread) {
  // Python ends such a thread by unwinding it, which would drop references without the GIL.
  absl::Cleanup stay = [] {
    while (true) pause();
  };
  PyEval_RestoreThread(thread);
  std::move(stay).Cancel();
}

bool Interrupted() {
  Reenter(PyGILState_GetThisThreadState());
  const bool raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  PyEval_SaveThread();
  return raised;
}

void DestroyWithoutGil(absl::FunctionRef<void()> destroy) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyThreadState* thread = PyEval_SaveThread();
  destroy();
  Reenter(thread);
  if (PyErr_Occurred()) PyErr_WriteUnraisable(nullptr);
  PyErr_Restore(type, value, traceback);
}

}  // namespace kiln::python
