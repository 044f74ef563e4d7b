#include "compiler/ascend/compile.h"

#include "proto/kernel.pb.h"

namespace kiln {

absl::StatusOr<v1::Kernel> CompileForAscend(const Graph& body, Target target, AscendBuilder) {
  return AscendSource(body, target).status();
}

absl::StatusOr<std::string> AscendSource(const Graph&, Target) {
  return absl::UnimplementedError("there is no code generator for Ascend yet");
}

absl::StatusOr<std::string> ListAscendCode(const Graph& body, Target target) {
  return AscendSource(body, target);
}

}  // namespace kiln
