#ifndef KILN_RUNTIME_LAUNCHER_H_
#define KILN_RUNTIME_LAUNCHER_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/prepared_program.h"
#include "tensor/tensor.h"

namespace kiln {

// A prepared program that finds its own workspace. All launchers of a device share their
// workspaces, so a process holds one for each launch under way, however many programs it has.
// Thread-safe.
class Launcher {
 public:
  explicit Launcher(PreparedProgram prepared);

  const std::vector<TensorType>& input_types() const { return prepared_.input_types(); }
  const std::vector<TensorType>& output_types() const { return prepared_.output_types(); }

  // As PreparedProgram::Launch, but it waits for the device.
  absl::Status Launch(std::span<void* const> buffers) const;

  // Launches on host tensors of input_types(), into fresh outputs, with copies to and from a device
  // that has its own memory. Inputs that the program updates are overwritten.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) const;

 private:
  class Workspaces;

  absl::Status LaunchOnCopies(std::span<const Tensor> tensors) const;

  PreparedProgram prepared_;
  std::shared_ptr<Workspaces> workspaces_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_LAUNCHER_H_
