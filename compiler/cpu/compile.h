#ifndef KILN_COMPILER_CPU_COMPILE_H_
#define KILN_COMPILER_CPU_COMPILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "tensor/target.h"

namespace kiln {
namespace v1 {
class Kernel;
}

// Compiles a functional graph of primitives, whose symbols are s0, s1, ..., as one kernel. The same
// body and target always give the same bytes. What the target cannot do is an Unimplemented error.
// Not thread-safe: each worker process compiles one kernel at a time.
absl::StatusOr<v1::Kernel> CompileForCpu(const Graph& body, Target target);

// The kernel's schedule and assembly code, for people to read.
absl::StatusOr<std::string> ListCpuCode(const Graph& body, Target target);

}  // namespace kiln

#endif  // KILN_COMPILER_CPU_COMPILE_H_
