#ifndef KILN_SERVER_EXECUTOR_RUNNER_H_
#define KILN_SERVER_EXECUTOR_RUNNER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/loaded_program.h"
#include "server/executor/order.pb.h"
#include "server/executor/packed_program.h"
#include "server/executor/shared_memory.h"

namespace kiln {

// One session's program, inside its kiln-executor. The server sends Load first, and Launch only
// after a Prepare that succeeded.
class Runner {
 public:
  Runner(Device& device, SharedMemory& memory) : device_(device), memory_(memory) {}

  absl::Status Load(const executor::Order::Load& load, executor::Report& report);
  absl::Status Prepare(const executor::Order::Prepare& prepare, executor::Report& report);
  absl::Status Launch(const executor::Order::Launch& launch, executor::Report& report);
  absl::Status Read(const executor::Order::Read& read);

 private:
  // An input or an output, on a device that has its own memory.
  struct Copy {
    int64_t bytes = 0;
    std::shared_ptr<std::byte> memory;
  };

  // The addresses that kernels are given, with the inputs that have changed on their way there.
  absl::StatusOr<std::vector<void*>> PlaceBuffers(const executor::Order::Launch& launch);
  absl::Status Download(const executor::Order::Launch& launch);

  Device& device_;
  SharedMemory& memory_;
  std::optional<LoadedProgram> program_;
  std::optional<PreparedProgram> prepared_;
  std::optional<PackedProgram> packed_;
  std::shared_ptr<std::byte> workspace_;
  // The inputs, then the outputs. An input that the program overwrites is up to date only here.
  std::vector<Copy> copies_;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_RUNNER_H_
