#ifndef KILN_TENSOR_TENSOR_PROTO_H_
#define KILN_TENSOR_TENSOR_PROTO_H_

#include "absl/status/statusor.h"
#include "tensor/tensor_type.h"

namespace kiln {
namespace v1 {
class TensorType;
}

void ToProto(const TensorType& type, v1::TensorType* proto);
// Refuses an unknown element type, a negative size and a rank above kMaxRank.
absl::StatusOr<TensorType> FromProto(const v1::TensorType& proto);

}  // namespace kiln

#endif  // KILN_TENSOR_TENSOR_PROTO_H_
