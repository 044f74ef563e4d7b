#ifndef KILN_SERVER_ADMISSION_H_
#define KILN_SERVER_ADMISSION_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace kiln {

// Bounds the graphs that are being compiled or wait to be. A graph counts once, however many
// kernels it has and however many requests wait for it, and an empty queue takes any graph.
// Thread-safe.
class Admission {
 public:
  struct Options {
    int max_graphs = 4096;
    int64_t max_bytes = 512 << 20;
  };

  explicit Admission(const Options& options) : options_(options) {}

  // ResourceExhausted, with the limit's name, if there is no room. Otherwise Leave must follow.
  absl::Status Enter(int64_t bytes);
  void Leave(int64_t bytes);

  int64_t graphs() const;
  int64_t refused() const;

 private:
  const Options options_;
  mutable absl::Mutex mutex_;
  int64_t graphs_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t refused_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_ADMISSION_H_
