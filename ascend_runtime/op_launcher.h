#ifndef KILN_ASCEND_RUNTIME_OP_LAUNCHER_H_
#define KILN_ASCEND_RUNTIME_OP_LAUNCHER_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <span>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "ascend_runtime/op_call.h"
#include "ascend_runtime/op_executor.h"
#include "ascend_runtime/stream.h"

namespace kiln::npu {

// Launches aclnn ops in two phases. The first is the costly one, so the executors of the calls used
// last are kept, and serve again with new addresses. Thread-safe.
class OpLauncher {
 public:
  OpLauncher(Stream& stream, int max_executors) : stream_(stream), capacity_(max_executors) {}

  absl::StatusOr<int64_t> WorkspaceBytes(const OpCall& call);

  // Queues the call. `addresses` has one for each of its tensors, in order, and the workspace has
  // the size that WorkspaceBytes gave.
  absl::Status Launch(const OpCall& call, std::span<void* const> addresses,
                      std::span<std::byte> workspace);

 private:
  struct Entry {
    // Null if the op cannot repeat, and so goes through both phases at each launch.
    std::unique_ptr<OpExecutor> executor;
    uint64_t workspace_bytes = 0;
    std::list<const OpCall*>::iterator use;
  };

  // The entry lasts until the next call.
  absl::StatusOr<Entry*> Obtain(const OpCall& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Stream& stream_;
  const size_t capacity_;
  // Also keeps one thread's addresses in an executor until that thread has launched it.
  absl::Mutex mutex_;
  absl::node_hash_map<OpCall, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // The keys of `entries_`, the last used first.
  std::list<const OpCall*> uses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln::npu

#endif  // KILN_ASCEND_RUNTIME_OP_LAUNCHER_H_
