#include "python/native/forking.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>

#include "absl/status/status_macros.h"
#include "python/native/interpreter.h"

namespace kiln::python {
namespace {

// A kind that a steady stream of readers cannot keep from a writer.
constexpr pthread_rwlock_t kOpen = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kOpen;

absl::StatusOr<Ref> BeforeFork(PyObject*) {
  WithoutGil([] { return pthread_rwlock_wrlock(&gate); });
  // In the child, GNU OpenMP would wait for this thread's team forever. Without one it makes one.
  // The runtime may be another library's, from before this function existed.
  static const auto end_team = reinterpret_cast<decltype(&omp_pause_resource_all)>(
      dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  if (end_team != nullptr) end_team(omp_pause_soft);
  return Share(Py_None);
}

absl::StatusOr<Ref> InParent(PyObject*) {
  pthread_rwlock_unlock(&gate);
  return Share(Py_None);
}

absl::StatusOr<Ref> InChild(PyObject*) {
  gate = kOpen;
  return Share(Py_None);
}

}  // namespace

absl::Status InstallForkHandlers() {
  // A daemon thread's kernel must end before the libraries that it calls are torn down.
  Py_AtExit([] {
    pthread_rwlock_wrlock(&gate);
    pthread_rwlock_unlock(&gate);
  });
  // Not pthread_atfork: LLVM's OpenMP might come first there, and take locks that a launch needs.
  static PyMethodDef hooks[] = {Function<BeforeFork>("before"),
                                Function<InParent>("after_in_parent"),
                                Function<InChild>("after_in_child")};
  ABSL_ASSIGN_OR_RETURN(const Ref keywords, Own(PyDict_New()));
  for (PyMethodDef& hook : hooks) {
    ABSL_ASSIGN_OR_RETURN(const Ref function, Own(PyCFunction_New(&hook, nullptr)));
    if (PyDict_SetItemString(keywords.get(), hook.ml_name, function.get()) < 0)
      return PythonError();
  }
  ABSL_ASSIGN_OR_RETURN(const Ref os, Own(PyImport_ImportModule("os")));
  ABSL_ASSIGN_OR_RETURN(const Ref add, Own(PyObject_GetAttrString(os.get(), "register_at_fork")));
  ABSL_ASSIGN_OR_RETURN(const Ref none, Own(PyTuple_New(0)));
  return Own(PyObject_Call(add.get(), none.get(), keywords.get())).status();
}

NoForkScope::NoForkScope() { pthread_rwlock_rdlock(&gate); }

NoForkScope::~NoForkScope() { pthread_rwlock_unlock(&gate); }

}  // namespace kiln::python
