// Where a loaded program runs: this process's CPU, one of its cards, or a server's executor.
// Everything here is thread-safe, and is called without the GIL.

#ifndef KILN_PYTHON_NATIVE_PLACEMENT_H_
#define KILN_PYTHON_NATIVE_PLACEMENT_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "tensor/tensor.h"

namespace kiln::python {

// A program with every size fixed.
struct Call {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  // Takes the host addresses of the inputs, then of the outputs. It keeps the program loaded.
  std::function<absl::Status(std::span<void* const>)> launch;
};

class Placement {
 public:
  virtual ~Placement() = default;

  // `threads` is the most that CPU kernels in this process may use.
  virtual absl::StatusOr<Call> Prepare(std::vector<TensorType> inputs, int threads) = 0;
  // Copies of the present values of these Model::weights, with no launch between them.
  virtual absl::StatusOr<std::vector<Tensor>> ReadWeights(std::span<const int> indices) = 0;
};

// On the CPU, or on this card if the program is for Ascend.
absl::StatusOr<std::shared_ptr<Placement>> PlaceHere(const CompiledProgram& program, int card);

// `options` are those that the program was compiled with. It is compiled again if "cpu" means
// another CPU there.
absl::StatusOr<std::shared_ptr<Placement>> PlaceOnExecutor(std::shared_ptr<Client> client,
                                                           const CompiledProgram& program,
                                                           CompileOptions options);

}  // namespace kiln::python

#endif  // KILN_PYTHON_NATIVE_PLACEMENT_H_
