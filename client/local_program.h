#ifndef KILN_CLIENT_LOCAL_PROGRAM_H_
#define KILN_CLIENT_LOCAL_PROGRAM_H_

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/launcher.h"
#include "runtime/loaded_program.h"
#include "tensor/tensor.h"

namespace kiln {

// A compiled program on one of this process's devices, with the model's weights. Once loaded it
// needs no server. Weights that the graph updates are this load's own, and persist from call to
// call. Thread-safe; copies share everything.
class LocalProgram {
 public:
  // Fetches the code of any kernel that the compile did not ask for.
  static absl::StatusOr<LocalProgram> Load(Client& client, const CompiledProgram& program,
                                           Device& device = CpuDevice());
  // For a program that was compiled with its kernels' code.
  static absl::StatusOr<LocalProgram> Load(const CompiledProgram& program,
                                           Device& device = CpuDevice());

  // Takes the user's inputs, and overwrites those that the graph updates.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) const;

  // For launches on the caller's buffers, with as many CPU threads as this thread may use now.
  // The launchers that were used last are kept, so asking again costs a lookup.
  absl::StatusOr<std::shared_ptr<const Launcher>> Prepare(std::span<const TensorType> inputs) const;

  // A copy of the present value of Model::weights[index].
  absl::StatusOr<Tensor> ReadWeight(int index) const { return loaded_.ReadWeight(index); }

  // For the two-phase launch, with a workspace of the caller's.
  const LoadedProgram& loaded() const { return loaded_; }

 private:
  class Launchers;

  explicit LocalProgram(LoadedProgram loaded);
  static absl::StatusOr<LocalProgram> Load(const CompiledProgram& program,
                                           std::span<const CompiledKernel> fetched, Device& device);

  LoadedProgram loaded_;
  std::shared_ptr<Launchers> launchers_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_LOCAL_PROGRAM_H_
