#ifndef KILN_SERVER_EXECUTOR_EXECUTOR_PROCESS_H_
#define KILN_SERVER_EXECUTOR_EXECUTOR_PROCESS_H_

#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "process/child_process.h"
#include "server/executor/shared_memory.h"

namespace kiln {
namespace executor {
class Order;
class Report;
}  // namespace executor

// A kiln-executor and the memory that it shares with the server. It serves one session and is never
// reused, so no client can see what another left behind. Destroying this kills it.
class ExecutorProcess {
 public:
  // Does not wait for the process to be ready.
  static absl::StatusOr<std::unique_ptr<ExecutorProcess>> Start(const Executable& program);

  // Waits for the order's report. After an error the process is gone.
  absl::StatusOr<executor::Report> Ask(const executor::Order& order, absl::Duration time_limit,
                                       absl::FunctionRef<bool()> cancelled);

  bool HasEnded() const { return child_->HasEnded(); }
  SharedMemory& memory() { return *memory_; }

 private:
  ExecutorProcess(std::unique_ptr<ChildProcess> child, std::unique_ptr<SharedMemory> memory)
      : child_(std::move(child)), memory_(std::move(memory)) {}

  std::unique_ptr<ChildProcess> child_;
  std::unique_ptr<SharedMemory> memory_;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_EXECUTOR_PROCESS_H_
