// Values and types, from their wire form.

#ifndef KILN_COMPILER_MINDIR_DECODE_H_
#define KILN_COMPILER_MINDIR_DECODE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "compiler/mindir/item.h"
#include "tensor/tensor_type.h"

namespace kiln::mindir {

namespace wire {
class Attribute;
class Tensor;
}  // namespace wire

// Unknown sizes stay negative.
absl::StatusOr<TensorType> DecodeType(const wire::Tensor& tensor);
// The element type, if `type` is that of a tensor or a number.
std::optional<DType> DeclaredDType(const wire::Attribute& type);

// An element type becomes its name. The item refers to `value`. A damaged one fails the builder.
Item DecodeValue(Builder& b, const wire::Attribute& value);

// Fails the builder unless the item has the declared type. Where MindSpore keeps one of an op's
// several results in a narrower type, or a scalar in the shape [1], it is converted.
Item Conform(Builder& b, const Item& item, const wire::Attribute& type);

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_DECODE_H_
