#include "compiler/frontend/sizes.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "compiler/frontend/model.h"

namespace kiln {
namespace {

Value ConstantSizes(Builder& b, std::span<const Dim> sizes, Shape shape) {
  absl::StatusOr<Tensor> literal = Tensor::Allocate({DType::kInt64, std::move(shape)});
  if (!literal.ok()) return b.Fail(literal.status().message());
  std::ranges::transform(sizes, literal->As<int64_t>().begin(), &Dim::constant);
  return b.Constant(*std::move(literal));
}

}  // namespace

std::optional<std::vector<Dim>> ToSizes(const Tensor& tensor) {
  if (!IsInteger(tensor.dtype()) || tensor.byte_size() > kMaxInlineConstantBytes) {
    return std::nullopt;
  }
  std::vector<Dim> sizes(tensor.elements());
  for (int64_t i = 0; i < tensor.elements(); ++i) sizes[i] = tensor.GetInteger(i);
  return sizes;
}

Value SizeScalar(Builder& b, const Dim& size) {
  if (size.is_constant()) return ConstantSizes(b, {&size, 1}, {});
  return b.Add(Op::kDimValue, {}, {{"value", Shape{size}}});
}

Value SizeVector(Builder& b, std::span<const Dim> sizes) {
  if (std::ranges::all_of(sizes, &Dim::is_constant)) {
    return ConstantSizes(b, sizes, {std::ssize(sizes)});
  }
  std::vector<Value> elements;
  for (const Dim& size : sizes) elements.push_back(Reshape(SizeScalar(b, size), {1}));
  return b.Add(Op::kConcat, elements);
}

}  // namespace kiln
