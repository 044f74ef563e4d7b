#include "tensor/tensor_proto.h"

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/graph.pb.h"

namespace kiln {

void ToProto(const TensorType& type, v1::TensorType* proto) {
  proto->set_dtype(static_cast<v1::DType>(type.dtype));
  proto->clear_shape();
  for (const Dim& dim : type.shape) proto->add_shape(dim.ToString());
}

absl::StatusOr<TensorType> FromProto(const v1::TensorType& proto) {
  if (proto.dtype() == v1::DTYPE_UNSPECIFIED || !v1::DType_IsValid(proto.dtype())) {
    return absl::InvalidArgumentError(absl::StrCat("unknown element type ", proto.dtype()));
  }
  if (proto.shape_size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("rank ", proto.shape_size(), " is above the limit of ", kMaxRank));
  }
  TensorType type{.dtype = static_cast<DType>(proto.dtype())};
  type.shape.reserve(proto.shape_size());
  for (const std::string& text : proto.shape()) {
    ABSL_ASSIGN_OR_RETURN(Dim dim, Dim::Parse(text));
    if (dim.is_constant() && dim.constant() < 0) {
      return absl::InvalidArgumentError(absl::StrCat("dimension ", dim, " is negative"));
    }
    type.shape.push_back(std::move(dim));
  }
  return type;
}

}  // namespace kiln
