// Tuples, side effects, and the nodes that Builder types from what they hold.

#include <utility>

#include "absl/status/status_macros.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::ops {
namespace {

// That the first `count` operands are tensors and the rest states.
absl::Status CheckTensorsThenState(Operands x, size_t count) {
  for (size_t i = 0; i < x.size(); ++i) {
    if (x[i].node().type.kind != (i < count ? Type::Kind::kTensor : Type::Kind::kState)) {
      return Invalid("operand ", i, " is not a ", i < count ? "tensor" : "state");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Type> MakeTupleType(Builder&, Operands x, Attributes&) {
  std::vector<Type> elements;
  elements.reserve(x.size());
  for (const Value element : x) elements.push_back(element.node().type);
  return Type::Tuple(std::move(elements));
}

absl::StatusOr<Type> TupleGetItemType(Builder&, Operands x, Attributes& attributes) {
  const Type& tuple = x[0].node().type;
  if (!tuple.is_tuple()) return Invalid("its operand is not a tuple");
  const int64_t index = attributes.Int("index"), size = std::ssize(*tuple.elements);
  if (index < -size || index >= size)
    return Invalid("a tuple of ", size, " has no element ", index);
  if (index < 0) attributes.Set("index", index + size);
  return (*tuple.elements)[attributes.Int("index")];
}

absl::StatusOr<Type> StateType(Builder&, Operands x, Attributes&) {
  ABSL_RETURN_IF_ERROR(CheckTensorsThenState(x.subspan(0, 1), 0));
  return Type::State();
}

absl::StatusOr<Type> LoadType(Builder&, Operands x, Attributes&) {
  ABSL_RETURN_IF_ERROR(CheckTensorsThenState(x, 1));
  return x[0].node().type;
}

absl::StatusOr<Type> AssignType(Builder& b, Operands x, Attributes&) {
  ABSL_RETURN_IF_ERROR(CheckTensorsThenState(x, 2));
  ABSL_RETURN_IF_ERROR(SharedDType(x.subspan(0, 2)).status());
  ABSL_RETURN_IF_ERROR(CheckBroadcast(b, x[1].node().shape(), x[0].node().shape()));
  return x[0].node().type;
}

absl::StatusOr<Type> DependType(Builder&, Operands x, Attributes&) { return x[0].node().type; }

}  // namespace

std::vector<OpDef> StructurePrimitives() {
  using enum FusionClass;
  const Attribute no_names = std::vector<std::string>();
  return {
      Primitive("Input", Op::kInput, 0, kLeaf, nullptr, {}),
      Primitive("Constant", Op::kConstant, 0, kLeaf, nullptr, {}),
      Primitive("MakeTuple", Op::kMakeTuple, {0, Arity::kAny}, kStructure, MakeTupleType, {}),
      Primitive("TupleGetItem", Op::kTupleGetItem, 1, kStructure, TupleGetItemType,
                {{"index", kInt, kRequired, 1}}),
      Primitive("InitialState", Op::kInitialState, 0, kStructure, StateType, {}),
      Primitive("Load", Op::kLoad, {1, 2}, kStructure, LoadType, {}),
      Primitive("Assign", Op::kAssign, {2, 3}, kStructure, AssignType, {}),
      Primitive("UpdateState", Op::kUpdateState, {1, Arity::kAny}, kStructure, StateType, {}),
      Primitive("Depend", Op::kDepend, 2, kStructure, DependType, {}),
      Primitive("Fused", Op::kFused, {0, Arity::kAny}, kKernel, nullptr, {}),
      Primitive("Custom", Op::kCustom, {0, Arity::kAny}, kKernel, nullptr,
                {{"reg_op_name", kText, ""},
                 {"type", kText, ""},
                 {"input_names", kTexts, no_names},
                 {"output_names", kTexts, no_names},
                 {"info_path", kText, ""},
                 // What the kernel's symbols s0, s1, ... stand for in this graph.
                 {"symbols", kDims, Shape()},
                 // Its position among the program's kernels.
                 {"kernel", kInt, -1}}),
  };
}

}  // namespace kiln::ops
