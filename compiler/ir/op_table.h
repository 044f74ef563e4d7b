#ifndef KILN_COMPILER_IR_OP_TABLE_H_
#define KILN_COMPILER_IR_OP_TABLE_H_

#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/attributes.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/graph.h"
#include "compiler/ir/op.h"

namespace kiln {

// How an op touches memory. A composite has the class of its heaviest part.
enum class FusionClass : uint8_t {
  kElementwise,
  kView,
  kMovement,
  kReduction,
  kLibrary,
  kLeaf,
  kStructure,  // tuples and side effects
  kKernel,
};

enum class AttributeKind : uint8_t { kBool, kInt, kReal, kText, kDType, kInts, kDims, kTexts };

struct AttributeDef {
  std::string_view name;
  AttributeKind kind;
  // Without one, the attribute is required. An element type whose default is "" is optional.
  std::optional<Attribute> default_value;
  // The position of the constant operand that recent MindSpore passes instead, or -1. A variadic
  // op's tensors count as one operand.
  int operand = -1;
};

// How many operands an op takes, not counting those that stand for attributes.
struct Arity {
  static constexpr int kAny = std::numeric_limits<int>::max();

  constexpr Arity(int count) : min(count), max(count) {}
  constexpr Arity(int min, int max) : min(min), max(max) {}

  int min;
  int max;
};

using Operands = absl::Span<const Value>;

// Both kinds of rule are given the right number of operands and every declared attribute. They
// fail by returning an error or by failing the builder.
//
// A type rule also puts the attributes into normal form.
using TypeRule = absl::StatusOr<Type> (*)(Builder& b, Operands x, Attributes& attributes);
// An expansion may use other composites. It is also its op's type rule.
using Expansion = absl::StatusOr<Value> (*)(Builder& b, Operands x, const Attributes& attributes);

// All that Kiln knows about an op. The definitions are in ops/.
struct OpDef {
  // MindSpore's name, where MindSpore has the op.
  std::string_view name;
  std::vector<std::string_view> aliases;
  Op op = Op::kComposite;
  Arity arity = 1;
  std::vector<AttributeDef> attributes;
  FusionClass fusion = FusionClass::kElementwise;
  // A front-end op, which the fallback pass replaces by basic ops before fusion.
  bool fallback = false;
  // Whether the op overwrites an operand. Null if it never does.
  bool (*writes)(const Attributes&) = nullptr;
  // A primitive has `infer`, and a composite has `expand`.
  TypeRule infer = nullptr;
  Expansion expand = nullptr;

  // These give null if there is none.
  const AttributeDef* FindAttribute(std::string_view name) const;
  const AttributeDef* AttributeAtOperand(int position) const;
};

absl::Span<const OpDef> AllOps();
// Requires op != Op::kComposite.
const OpDef& Definition(Op op);
// By name or alias. Null if there is none.
const OpDef* FindOp(std::string_view name);
// The same, with an error that suggests the nearest name.
absl::StatusOr<const OpDef*> LookUpOp(std::string_view name);

// Annotations are attributes that any node may carry, with a value of any kind. They steer the
// planner and never change a result: `keep_basic`, `skip`, `primitive_target`,
// `is_internal_output_nop_node`, `inplace_group`, `inplace_algo`, `inplace_output_index`,
// `aggregate`, `aggregate_input_index`, `use_akg_cce`, `input_formats` and `output_formats`.
bool IsAnnotation(std::string_view attribute);

// Fills in defaults and converts each value to its declared kind. An attribute that is missing,
// undeclared or of the wrong kind is an error.
absl::Status CompleteAttributes(const OpDef& def, Attributes& attributes);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_OP_TABLE_H_
