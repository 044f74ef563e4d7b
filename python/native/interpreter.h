// What the extension needs of CPython: references, errors, the GIL and handles to C++ objects.
// Unless it says otherwise, everything in this folder is called with the GIL held.

#ifndef KILN_PYTHON_NATIVE_INTERPRETER_H_
#define KILN_PYTHON_NATIVE_INTERPRETER_H_

#include <Python.h>

#include <memory>
#include <span>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kiln::python {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
// A strong reference.
using Ref = std::unique_ptr<PyObject, Release>;

inline Ref Share(PyObject* borrowed) { return Ref(Py_NewRef(borrowed)); }

// Stands for the Python exception that is set.
absl::Status PythonError();

// Takes over what a function of the C API returned.
inline absl::StatusOr<Ref> Own(PyObject* object) {
  if (object == nullptr) return PythonError();
  return Ref(object);
}

// A new str, or null. Bytes that are not UTF-8 are escaped.
PyObject* NewText(std::string_view text);

// A new tuple, or null, of the new references that `convert` gives for `items`.
template <typename Range, typename Convert>
PyObject* NewTuple(const Range& items, Convert convert) {
  Ref tuple(PyTuple_New(std::ssize(items)));
  Py_ssize_t i = 0;
  for (const auto& item : items) {
    PyObject* element = tuple ? convert(item) : nullptr;
    if (element == nullptr) return nullptr;
    PyTuple_SetItem(tuple.get(), i++, element);
  }
  return tuple.release();
}

// Raises a kiln.Error, unless an exception is set already. Returns null.
PyObject* Raise(const absl::Status& status);

// What CPython expects a function to return.
inline PyObject* ToPython(absl::StatusOr<Ref> result) {
  return result.ok() ? result->release() : Raise(result.status());
}

// Takes the GIL back. A daemon thread that outlives the interpreter stays here for good.
void Reenter(PyThreadState* thread);

// Calls `work`, which must touch no Python object, while other threads run.
template <typename Work>
auto WithoutGil(Work work) {
  PyThreadState* thread = PyEval_SaveThread();
  auto result = work();
  Reenter(thread);
  return result;
}

// For work inside WithoutGil: runs Python's signal handlers, and says whether one has raised. Its
// exception stays set.
bool Interrupted();

// As WithoutGil, for a destructor: it keeps the exception that is set, and raises none.
void DestroyWithoutGil(absl::FunctionRef<void()> destroy);

// The object behind a handle, or null with an exception set.
template <typename T>
T* FromHandle(PyObject* handle) {
  return static_cast<T*>(PyCapsule_GetPointer(handle, typeid(T).name()));
}

// A Python object that owns `value`.
template <typename T>
absl::StatusOr<Ref> NewHandle(T value) {
  auto held = std::make_unique<T>(std::move(value));
  PyObject* handle = PyCapsule_New(held.get(), typeid(T).name(), [](PyObject* self) {
    DestroyWithoutGil([value = FromHandle<T>(self)] { delete value; });
  });
  if (handle != nullptr) held.release();
  return Own(handle);
}

// A function of the module that reads its tuple of arguments with PyArg_ParseTuple.
template <absl::StatusOr<Ref> (*kFunction)(PyObject* arguments)>
constexpr PyMethodDef Function(const char* name) {
  return {name, [](PyObject*, PyObject* arguments) { return ToPython(kFunction(arguments)); },
          METH_VARARGS, nullptr};
}

// One that is called too often to have a tuple made.
template <absl::StatusOr<Ref> (*kFunction)(PyObject* self, std::span<PyObject* const> arguments)>
PyMethodDef FastFunction(const char* name) {
  const auto call = +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
    return ToPython(kFunction(self, {arguments, static_cast<size_t>(count)}));
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)), METH_FASTCALL,
          nullptr};
}

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_INTERPRETER_H_
