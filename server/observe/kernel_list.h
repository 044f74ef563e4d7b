#ifndef KILN_SERVER_OBSERVE_KERNEL_LIST_H_
#define KILN_SERVER_OBSERVE_KERNEL_LIST_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/cache/cache.h"

namespace kiln {

// Searches this build's kernels on this machine. Memory is read each time. The disk may hold
// gigabytes, so it is read once a minute at most, and for a bounded time. Thread-safe.
class KernelList {
 public:
  struct Kernel {
    Key key;
    std::string name, target;
    int64_t bytes;
    absl::Duration compile_time;
    absl::Time created, used;
  };
  struct Found {
    // The most recently used first.
    std::vector<Kernel> kernels;
    int64_t matches = 0;
    // Whether some of the disk was left unread.
    bool partial = false;
  };

  explicit KernelList(Cache* cache) : cache_(*cache) {}

  // Up to `limit` whose name, target or key has each word of `query`, in any letter case.
  Found Search(std::string_view query, int limit);

 private:
  void ReadDisk() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Cache& cache_;
  absl::Mutex mutex_;
  std::vector<Kernel> on_disk_ ABSL_GUARDED_BY(mutex_);
  bool partial_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time read_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_KERNEL_LIST_H_
