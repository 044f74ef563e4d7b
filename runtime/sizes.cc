#include "runtime/sizes.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/kernel.pb.h"
#include "tensor/tensor_proto.h"

namespace kiln {

int SymbolIndex(std::string_view name) {
  int index;
  return absl::ConsumePrefix(&name, "s") && absl::SimpleAtoi(name, &index) ? index : -1;
}

Dim SizeParser::Parse(std::string_view text) {
  if (text.empty()) return 0;
  absl::StatusOr<Dim> dim = Dim::Parse(text);
  status_.Update(dim.status());
  return std::move(dim).value_or(0);
}

TensorType SizeParser::Parse(const v1::TensorType& type) {
  absl::StatusOr<TensorType> parsed = FromProto(type);
  status_.Update(parsed.status());
  return std::move(parsed).value_or(TensorType());
}

Temporary SizeParser::Parse(const v1::Temporary& temporary) {
  Require(temporary.first_use() <= temporary.last_use(), "a temporary dies before its first use");
  return {Parse(temporary.bytes()), temporary.first_use(), temporary.last_use()};
}

void SizeParser::Require(bool condition, std::string_view what) {
  if (!condition)
    status_.Update(absl::InvalidArgumentError(absl::StrCat("malformed code: ", what)));
}

int64_t SizeEvaluator::Value(const Dim& dim) {
  if (dim.is_constant()) return dim.constant();
  const Dim value = dim.Substitute([&](std::string_view name) -> Dim {
    const size_t index = SymbolIndex(name);
    if (index < symbols_.size()) return symbols_[index];
    return Fail(absl::StrCat("symbol ", name, " cannot be derived from the shapes of the inputs"));
  });
  return value.is_constant() ? value.constant() : Fail("a size overflows 64 bits");
}

int64_t SizeEvaluator::Size(const Dim& dim) {
  const int64_t value = Value(dim);
  return value >= 0 ? value : Fail(absl::StrCat("a size comes out negative (", value, ")"));
}

std::vector<int64_t> SizeEvaluator::Values(std::span<const Dim> dims) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) values.push_back(Value(dim));
  return values;
}

std::vector<int64_t> SizeEvaluator::Sizes(std::span<const Dim> dims) {
  std::vector<int64_t> sizes;
  sizes.reserve(dims.size());
  for (const Dim& dim : dims) sizes.push_back(Size(dim));
  return sizes;
}

TensorType SizeEvaluator::Evaluate(const TensorType& type) {
  TensorType result = type;
  for (Dim& dim : result.shape) dim = Size(dim);
  const Dim bytes = result.bytes();
  if (bytes.is_constant() && bytes.constant() <= kMaxBufferBytes) return result;
  Fail(absl::StrCat("the size of ", result.ToString(), " overflows the limit of 2^56 bytes"));
  return {};
}

std::vector<LiveBuffer> SizeEvaluator::Evaluate(std::span<const Temporary> temporaries) {
  std::vector<LiveBuffer> buffers;
  buffers.reserve(temporaries.size());
  for (const Temporary& temporary : temporaries) {
    buffers.push_back({Size(temporary.bytes), temporary.first_use, temporary.last_use});
  }
  return buffers;
}

int64_t SizeEvaluator::Fail(std::string_view message) {
  status_.Update(absl::InvalidArgumentError(message));
  return 0;
}

}  // namespace kiln
