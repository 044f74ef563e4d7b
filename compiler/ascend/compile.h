#ifndef KILN_COMPILER_ASCEND_COMPILE_H_
#define KILN_COMPILER_ASCEND_COMPILE_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "tensor/target.h"

namespace kiln {
namespace v1 {
class Kernel;
}

// Turns the text of an MLIR module into a device binary. If the module's tiles do not fit the
// chip's on-chip buffer, the error is ResourceExhausted.
using AscendBuilder = absl::FunctionRef<absl::StatusOr<std::string>(std::string_view source)>;

// Compiles a functional graph of primitives, whose symbols are s0, s1, ..., as one kernel, trying
// smaller tiles while they do not fit. The same body, target and builder always give the same
// bytes. What the chip cannot do is an Unimplemented error.
absl::StatusOr<v1::Kernel> CompileForAscend(const Graph& body, Target target, AscendBuilder build);

// The MLIR that CompileForAscend would try first: a module for each distinct loop nest, with MLIR's
// usual line "// -----" between them.
absl::StatusOr<std::string> AscendSource(const Graph& body, Target target);

// The kernel's schedule and MLIR, for people to read.
absl::StatusOr<std::string> ListAscendCode(const Graph& body, Target target);

}  // namespace kiln

#endif  // KILN_COMPILER_ASCEND_COMPILE_H_
