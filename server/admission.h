#ifndef KILN_SERVER_ADMISSION_H_
#define KILN_SERVER_ADMISSION_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "server/fair_queue.h"

namespace kiln {

// Bounds the graphs that are being compiled or wait to be. A graph counts once, however many
// kernels it has and however many requests wait for it, and an empty queue takes any graph.
// A job gets no more than about twice the room that it leaves free, so others can always get in.
// Thread-safe.
class Admission {
 public:
  struct Options {
    int max_graphs = 4096;
    int64_t max_bytes = 512 << 20;
  };

  explicit Admission(const Options& options) : options_(options) {}

  // ResourceExhausted, with the limit's name, if there is no room. Otherwise Leave must follow.
  absl::Status Enter(int64_t bytes, Flow flow);
  void Leave(int64_t bytes, Flow flow);

  int64_t graphs() const;
  int64_t refused() const;

 private:
  struct Usage {
    int64_t graphs = 0;
    int64_t bytes = 0;
  };

  void Count(Flow flow, Usage change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  mutable absl::Mutex mutex_;
  Usage total_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, Usage> jobs_ ABSL_GUARDED_BY(mutex_);
  int64_t refused_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Whether this is a refusal of Enter, which passes, unlike that of any other limit.
bool IsPushBack(const absl::Status& status);

}  // namespace kiln

#endif  // KILN_SERVER_ADMISSION_H_
