#include "tensor/tensor_type.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln {

Dim ElementCount(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

std::vector<Dim> DenseStrides(std::span<const Dim> shape) {
  std::vector<Dim> strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

std::string ToString(std::span<const Dim> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

bool TensorType::is_static() const { return std::ranges::all_of(shape, &Dim::is_constant); }

std::string TensorType::ToString() const {
  return absl::StrCat(Name(dtype), kiln::ToString(shape));
}

}  // namespace kiln
