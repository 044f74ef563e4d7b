#include "compiler/onnx/call.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "compiler/onnx/errors.h"

namespace kiln::onnx_import {

std::vector<Value> Call::inputs() const {
  std::vector<Value> present = inputs_;
  std::erase_if(present, [](Value input) { return !input.ok(); });
  return present;
}

absl::StatusOr<std::vector<Dim>> Call::Sizes(size_t input) const {
  if (const Tensor* literal = Literal(input); literal && literal->elements() > kMaxNodes) {
    return Invalid("input ", input, " has more than the limit of ", kMaxNodes, " elements");
  }
  std::optional<std::vector<Dim>> sizes = folder_.Sizes(inputs_[input]);
  if (sizes) return *std::move(sizes);
  return absl::UnimplementedError(absl::StrCat(
      "input ", input, " must be integers that follow from constants and the sizes of tensors"));
}

absl::StatusOr<Dim> Call::Size(size_t input) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Dim> sizes, Sizes(input));
  if (sizes.size() != 1) return Invalid("input ", input, " must have one element");
  return sizes[0];
}

absl::StatusOr<std::optional<std::vector<Dim>>> Call::List(std::string_view attribute,
                                                           size_t input) {
  if (Has(input)) return Sizes(input);
  const auto numbers = Find<std::vector<int64_t>>(attribute);
  if (!numbers) return std::nullopt;
  return std::vector<Dim>(numbers->begin(), numbers->end());
}

absl::StatusOr<std::optional<std::vector<int64_t>>> Call::Numbers(std::string_view attribute,
                                                                  size_t input) {
  ABSL_ASSIGN_OR_RETURN(const auto sizes, List(attribute, input));
  if (!sizes) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Dim& size : *sizes) {
    if (!size.is_constant()) return Invalid(attribute, " must be numbers, not ", size);
    numbers.push_back(size.constant());
  }
  return numbers;
}

void Call::SetAttribute(std::string_view name, AttributeValue value) {
  attributes_.push_back({name, std::move(value)});
}

const Call::AttributeValue* Call::Use(std::string_view name) {
  const auto entry = std::ranges::find(attributes_, name, &Entry::name);
  if (entry == attributes_.end()) return nullptr;
  entry->used = true;
  return &entry->value;
}

absl::Status Call::CheckAttributesUnderstood() const {
  const auto unused = std::ranges::find(attributes_, false, &Entry::used);
  if (unused == attributes_.end()) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("attribute ", Quoted(unused->name), " is not supported"));
}

}  // namespace kiln::onnx_import
