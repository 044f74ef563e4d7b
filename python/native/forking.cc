#include "python/native/forking.h"

#include <Python.h>
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>

namespace kiln::python {
namespace {

// A kind that a steady stream of readers cannot keep from a writer.
constexpr pthread_rwlock_t kOpen = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kOpen;

void Close() { pthread_rwlock_wrlock(&gate); }
void Open() { pthread_rwlock_unlock(&gate); }

void BeforeFork() {
  Close();
  // In the child, GNU OpenMP would wait for this thread's team forever. Without one it makes one.
  // The runtime may be another library's, from before this function existed.
  static const auto end_team = reinterpret_cast<decltype(&omp_pause_resource_all)>(
      dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  if (end_team != nullptr) end_team(omp_pause_soft);
}

}  // namespace

void InstallForkHandlers() {
  pthread_atfork(BeforeFork, Open, [] { gate = kOpen; });
  // A daemon thread's kernel must end before the libraries that it calls are torn down.
  Py_AtExit([] {
    Close();
    Open();
  });
}

NoForkScope::NoForkScope() { pthread_rwlock_rdlock(&gate); }

NoForkScope::~NoForkScope() { Open(); }

}  // namespace kiln::python
