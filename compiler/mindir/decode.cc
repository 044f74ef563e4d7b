#include "compiler/mindir/decode.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/model_file.h"
#include "compiler/frontend/sizes.h"
#include "compiler/ir/ops/rules.h"
#include "proto/mind_ir.pb.h"

namespace kiln::mindir {
namespace {

using enum Item::Mark;

constexpr int64_t kUnknownSize = -1;
constexpr int64_t kUnknownRank = -2;

absl::StatusOr<DType> DecodeDType(int kind) {
  using enum DType;
  constexpr std::pair<wire::Kind, DType> kTypes[] = {
      {wire::BOOL, kBool},       {wire::INT8, kInt8},         {wire::INT16, kInt16},
      {wire::INT32, kInt32},     {wire::INT64, kInt64},       {wire::UINT8, kUint8},
      {wire::UINT16, kUint16},   {wire::UINT32, kUint32},     {wire::UINT64, kUint64},
      {wire::FLOAT16, kFloat16}, {wire::BFLOAT16, kBfloat16}, {wire::FLOAT, kFloat32},
      {wire::DOUBLE, kFloat64},  {wire::TENSOR, kFloat64},    {wire::COMPLEX64, kComplex64}};
  for (const auto& [known, dtype] : kTypes) {
    if (known == kind) return dtype;
  }
  const std::string name = wire::Kind_IsValid(kind) ? wire::Kind_Name(kind) : absl::StrCat(kind);
  return absl::UnimplementedError(absl::StrCat("the element type ", name, " is not supported"));
}

Item DecodeTensor(Builder& b, const wire::Tensor& proto) {
  const absl::StatusOr<TensorType> type = DecodeType(proto);
  if (!proto.has_data() && proto.shape().empty()) {
    return type.ok() ? Item::Text(Name(type->dtype)) : kUnreadable;
  }
  absl::StatusOr<Tensor> tensor = type.ok() ? TensorFromBytes(*type, proto.data()) : type.status();
  if (!tensor.ok()) return b.Fail(absl::StrCat("a constant: ", tensor.status().message()));
  return Item::Data{.value = b.Constant(*tensor), .sizes = ToSizes(*tensor)};
}

template <typename List>
std::vector<Item> DecodeAll(Builder& b, const List& values) {
  std::vector<Item> items;
  for (const wire::Attribute& value : values) items.push_back(DecodeValue(b, value));
  return items;
}

Item DecodeNumber(const wire::Attribute& value) {
  const absl::StatusOr<DType> dtype = DecodeDType(value.kind());
  if (!dtype.ok()) return kUnreadable;
  if (IsFloat(*dtype)) {
    if (value.has_real() || !value.reals().empty()) {
      return Item::Real(value.has_real() ? value.real() : value.reals(0));
    }
    return Item::Real(value.singles().empty() ? value.single() : value.singles(0));
  }
  const int64_t integer = value.integers().empty() ? value.integer() : value.integers(0);
  if (*dtype == DType::kBool) return Item::Bool(integer != 0);
  return IsInteger(*dtype) ? Item::Size(integer) : kUnreadable;
}

bool IsSequence(const wire::Attribute& value) {
  return value.kind() == wire::TUPLE || value.kind() == wire::LIST;
}

bool HoldsOneElement(const Shape& shape) { return shape.empty() || shape == Shape{1}; }

bool FitsShape(Builder& b, const Shape& shape, const Shape& declared) {
  if (declared == Shape{kUnknownRank}) return true;
  return std::ranges::equal(shape, declared, [&](const Dim& size, const Dim& wanted) {
    if (wanted == kUnknownSize) return true;
    if (ops::NeverEqual(size, wanted)) return false;
    b.RequireEqual(size, wanted);
    return true;
  });
}

Item ConformTensor(Builder& b, const Item& item, const wire::Tensor& type, bool is_one_of_several) {
  const absl::StatusOr<TensorType> declared = DecodeType(type);
  if (!declared.ok()) return b.Fail(declared.status().message());
  const Value given = item.AsValue(b);
  Value value = given;
  if (is_one_of_several && ((value.dtype() == DType::kFloat32 && IsHalf(declared->dtype)) ||
                            (value.dtype() == DType::kInt64 && declared->dtype == DType::kInt32))) {
    value = Cast(value, declared->dtype);
  }
  if (HoldsOneElement(value.shape()) && HoldsOneElement(declared->shape)) {
    value = Reshape(value, declared->shape);
  }
  if (value.dtype() != declared->dtype || !FitsShape(b, value.shape(), declared->shape)) {
    return b.Fail(absl::StrCat("its result is ", given.node().type.ToString(),
                               ", but the file declares ", declared->ToString()));
  }
  return value.id == given.id && item.is_tensor() ? item : value;
}

Item ConformPart(Builder& b, const Item& item, const wire::Attribute& type,
                 bool is_one_of_several) {
  if (item.is(kUnreadable)) return item;
  if (type.kind() == wire::TENSORS && type.tensors_size() == 1) {
    return ConformTensor(b, item, type.tensors(0), is_one_of_several);
  }
  if (!IsSequence(type) || type.sequence().has_unknown_length()) return item;
  const std::vector<Item>* tuple = item.tuple();
  if (tuple == nullptr || tuple->size() != type.elements_size()) {
    return b.Fail(absl::StrCat("the file declares ", type.elements_size(), " results, but it has ",
                               tuple ? tuple->size() : 1));
  }
  std::vector<Item> elements;
  for (int i = 0; i < type.elements_size(); ++i) {
    elements.push_back(ConformPart(b, (*tuple)[i], type.elements(i), true));
  }
  return Item::Tuple(std::move(elements));
}

}  // namespace

absl::StatusOr<TensorType> DecodeType(const wire::Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(tensor.dtype()));
  if (tensor.compression() != 0 || !tensor.quantization().empty()) {
    return absl::UnimplementedError("compressed and quantised tensors are not supported");
  }
  if (tensor.shape_size() > kMaxRank) {
    return ops::Invalid("rank ", tensor.shape_size(), " is above the limit of ", kMaxRank);
  }
  return TensorType{dtype, {tensor.shape().begin(), tensor.shape().end()}};
}

std::optional<DType> DeclaredDType(const wire::Attribute& type) {
  if (type.tensors().empty()) return std::nullopt;
  const absl::StatusOr<DType> dtype = DecodeDType(type.tensors(0).dtype());
  return dtype.ok() ? std::optional(*dtype) : std::nullopt;
}

Item DecodeValue(Builder& b, const wire::Attribute& value) {
  if (IsSequence(value)) return Item::Tuple(DecodeAll(b, value.elements()));
  switch (value.kind()) {
    case wire::NONE:
      return kNone;
    case wire::MEMORY_STATE:
    case wire::IO_STATE:
      return kState;
    case wire::STRING:
      return Item::Text(value.texts().empty() ? value.text() : value.texts(0));
    case wire::TENSOR:
    case wire::TENSORS:
      return DecodeTensor(b, value.tensors().empty() ? value.tensor() : value.tensors(0));
    case wire::FUNCTOR:
      return Item::Function(value.functor().name(), DecodeAll(b, value.functor().values()));
    default:
      return DecodeNumber(value);
  }
}

Item Conform(Builder& b, const Item& item, const wire::Attribute& type) {
  return ConformPart(b, item, type, false);
}

}  // namespace kiln::mindir
