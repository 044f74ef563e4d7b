// Runs a compiled program in two phases:
//
//   LoadedProgram::Load       once per program
//   LoadedProgram::Prepare    once per set of input shapes; gives output types and workspace size
//   PreparedProgram::Launch   as often as wanted, on the caller's buffers

#ifndef KILN_RUNTIME_LOADED_PROGRAM_H_
#define KILN_RUNTIME_LOADED_PROGRAM_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/prepared_program.h"
#include "runtime/signature.h"
#include "tensor/tensor.h"

namespace kiln {
namespace v1 {
class Program;
}

// A program whose code is on a device. Thread-safe and cheap to copy.
class LoadedProgram {
 public:
  // `kernels` match Program.kernels. The protos may go afterwards; the device must stay.
  // `weights` are the values of the program's last inputs, which callers then leave out. Those that
  // the program updates are copied, and keep their new values from launch to launch.
  static absl::StatusOr<LoadedProgram> Load(Device& device, const v1::Program& program,
                                            std::span<const v1::Kernel> kernels,
                                            UserNames names = {},
                                            std::span<const Weight> weights = {});

  const Signature& signature() const;
  // Whether any kernel could pack an input, were that a weight.
  bool could_pack() const;

  // Phase one. The types must be static.
  absl::StatusOr<PreparedProgram> Prepare(std::span<const TensorType> inputs) const;

  // Both phases, as Launcher::Run.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) const;

  // A copy of a weight's present value.
  absl::StatusOr<Tensor> ReadWeight(int index) const;

 private:
  explicit LoadedProgram(std::shared_ptr<const ProgramImage> program)
      : program_(std::move(program)) {}

  std::shared_ptr<const ProgramImage> program_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_LOADED_PROGRAM_H_
