#ifndef KILN_TESTS_CONFORMANCE_EXECUTE_H_
#define KILN_TESTS_CONFORMANCE_EXECUTE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "runtime/loaded_program.h"
#include "tensor/target.h"
#include "tensor/tensor.h"

namespace kiln {

struct Setting {
  Target target = HostTarget();
  std::string flags;
  // Whether to compile the whole graph as one kernel, as a kernel-info file is.
  bool one_kernel = false;

  std::string ToString() const;
};

// The CPU targets that this machine runs, itself or under qemu-user.
std::vector<Target> TestableTargets();

// Plans and compiles a graph in this process, as a server's workers do, and loads it.
absl::StatusOr<LoadedProgram> CompileAndLoad(const Graph& graph, const Setting& setting,
                                             std::span<const Weight> weights = {});

struct Outcome {
  std::vector<Tensor> outputs;
  // All of the inputs, as the launch left them.
  std::vector<Tensor> inputs;
};

// Launches on copies of the inputs. To show up stray accesses and reads of what was never written,
// every buffer ends at an unmapped page, and the outputs and the workspace start as junk.
absl::StatusOr<Outcome> LaunchGuarded(const LoadedProgram& program, std::span<const Tensor> inputs);

}  // namespace kiln

#endif  // KILN_TESTS_CONFORMANCE_EXECUTE_H_
