#ifndef KILN_SERVER_EXECUTOR_EXECUTOR_SERVICE_H_
#define KILN_SERVER_EXECUTOR_EXECUTOR_SERVICE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/executor/session_slots.h"
#include "tensor/target.h"

namespace grpc {
class Service;
}

namespace kiln {

class Monitor;

// Half of what the machine, or the container, has.
int64_t DefaultExecutorMemory();

struct ExecutorOptions {
  // For the tensors and workspaces of all sessions together.
  int64_t memory_bytes = DefaultExecutorMemory();
  int max_sessions = 64;
  // For one request, with all its repeats.
  absl::Duration time_limit = absl::Minutes(10);
  // The Ascend cards to use, each of which must be there. If empty, all that are found.
  std::vector<int> cards;
};

// A v1::Program and its v1::Kernels.
struct SerializedProgram {
  Target target;
  std::string program;
  std::vector<std::string> kernels;
};

// Finds a program by the key that a client gave. It may block, and is called from many threads.
using ProgramResolver = std::function<absl::StatusOr<SerializedProgram>(std::string_view key)>;

// The v1::Executor service, whose sessions each run in a kiln-executor process. It must outlive the
// gRPC server that it is registered with, and the slots must outlive it.
absl::StatusOr<std::unique_ptr<grpc::Service>> NewExecutorService(ExecutorOptions options,
                                                                  ProgramResolver resolver,
                                                                  SessionSlots* slots,
                                                                  Monitor* monitor);

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_EXECUTOR_SERVICE_H_
