// What a step that calls an aclnn op is loaded with.

#ifndef KILN_ASCEND_RUNTIME_OP_STEP_H_
#define KILN_ASCEND_RUNTIME_OP_STEP_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ascend_runtime/op_call.h"
#include "ascend_runtime/steps.h"

namespace kiln {
namespace v1 {
class View;
}

namespace npu {

using Integers = std::vector<int64_t>;
using Prepared = absl::StatusOr<std::unique_ptr<PreparedStep>>;

// The cube unit's KEEP_DTYPE. Any other mode rounds float32 operands to fewer bits.
inline constexpr int64_t kKeepPrecision = 0;
inline constexpr int64_t kNoTensor = 0;

struct View {
  int buffer;
  TensorType type;
  Dim offset;
  std::vector<Dim> strides;
  acl::Format format;
  bool written;

  OpTensor Evaluate(SizeEvaluator& sizes) const;
};

View ReadView(const v1::View& view, acl::Format format, bool written, const StepScope& scope);

// A call without arguments so far. It fails if the parser has.
absl::StatusOr<OpCall> FindOp(const StepScope& scope, const std::string& name, bool custom = false);
OpCall WithArguments(OpCall call, std::vector<OpArgument> arguments);
// `buffers` has one for each tensor of the call.
Prepared PrepareCall(const Machine& machine, OpCall call, std::vector<int> buffers);

// A step that sums products of two operands' elements. `build` makes the call from them and the
// result. `order` says which of the three each tensor of the call is.
using BuildProduct = std::function<OpCall(const OpTensor&, const OpTensor&, const OpTensor&)>;
LoadedStep LoadProduct(std::array<const v1::View*, 3> protos, acl::Format format,
                       const StepScope& scope, const BuildProduct& build,
                       const std::vector<int>& order = {0, 1, 2});

}  // namespace npu
}  // namespace kiln

#endif  // KILN_ASCEND_RUNTIME_OP_STEP_H_
