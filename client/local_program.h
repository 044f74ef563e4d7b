#ifndef KILN_CLIENT_LOCAL_PROGRAM_H_
#define KILN_CLIENT_LOCAL_PROGRAM_H_

#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/loaded_program.h"
#include "tensor/tensor.h"

namespace kiln {

// A compiled program on one of this process's devices. Once loaded it needs no server. Thread-safe.
class LocalProgram {
 public:
  // Fetches the code of any kernel that the compile did not ask for.
  static absl::StatusOr<LocalProgram> Load(Client& client, const CompiledProgram& program,
                                           Device& device = CpuDevice());

  // Takes the user's inputs, and overwrites those that the graph updates.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) const;

  // For the two-phase launch, whose inputs are the user's followed by constants().
  const LoadedProgram& loaded() const { return loaded_; }
  const std::vector<Tensor>& constants() const { return constants_; }

 private:
  LocalProgram(LoadedProgram loaded, std::vector<Tensor> constants)
      : loaded_(std::move(loaded)), constants_(std::move(constants)) {}

  LoadedProgram loaded_;
  std::vector<Tensor> constants_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_LOCAL_PROGRAM_H_
