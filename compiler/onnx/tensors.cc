#include "compiler/onnx/tensors.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "compiler/onnx/element_type.h"
#include "compiler/onnx/errors.h"

namespace kiln::onnx_import {
namespace {

using onnx::TensorProto;

constexpr std::pair<int, DType> kElementTypes[] = {
    {TensorProto::BOOL, DType::kBool},         {TensorProto::INT8, DType::kInt8},
    {TensorProto::INT16, DType::kInt16},       {TensorProto::INT32, DType::kInt32},
    {TensorProto::INT64, DType::kInt64},       {TensorProto::UINT8, DType::kUint8},
    {TensorProto::UINT16, DType::kUint16},     {TensorProto::UINT32, DType::kUint32},
    {TensorProto::UINT64, DType::kUint64},     {TensorProto::FLOAT16, DType::kFloat16},
    {TensorProto::BFLOAT16, DType::kBfloat16}, {TensorProto::FLOAT, DType::kFloat32},
    {TensorProto::DOUBLE, DType::kFloat64},    {TensorProto::COMPLEX64, DType::kComplex64},
};

// Each number gives its low `width` bytes: narrow integers and half types are stored in wide ones.
template <typename T>
absl::StatusOr<Tensor> FromNumbers(TensorType type,
                                   const google::protobuf::RepeatedField<T>& numbers,
                                   size_t width) {
  std::string bytes(numbers.size() * width, '\0');
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return TensorFromBytes(std::move(type), bytes);
}

absl::StatusOr<Tensor> FromTypedField(TensorType type, const TensorProto& proto) {
  const size_t width = ByteSize(type.dtype);
  switch (type.dtype) {
    case DType::kFloat32:
    case DType::kComplex64:
      return FromNumbers(std::move(type), proto.float_data(), sizeof(float));
    case DType::kFloat64:
      return FromNumbers(std::move(type), proto.double_data(), width);
    case DType::kInt64:
      return FromNumbers(std::move(type), proto.int64_data(), width);
    case DType::kUint32:
    case DType::kUint64:
      return FromNumbers(std::move(type), proto.uint64_data(), width);
    default:
      return FromNumbers(std::move(type), proto.int32_data(), width);
  }
}

absl::StatusOr<Tensor> FromExternalFile(TensorType type, const TensorProto& proto,
                                        ModelFile& file) {
  std::string_view location;
  int64_t offset = 0;
  std::optional<int64_t> length;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length.emplace();
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return Invalid("the ", entry.key(), " of its external data is not a number of bytes");
    }
  }
  return file.ReadExternalWeight(std::move(type), location, offset, length);
}

}  // namespace

absl::StatusOr<DType> ElementType(int64_t data_type) {
  for (const auto [number, dtype] : kElementTypes) {
    if (number == data_type) return dtype;
  }
  const bool is_named = std::in_range<int>(data_type) && TensorProto::DataType_IsValid(data_type);
  return absl::UnimplementedError(absl::StrCat(
      "the element type ",
      is_named ? TensorProto::DataType_Name(static_cast<int>(data_type)) : absl::StrCat(data_type),
      " is not supported"));
}

int DataType(DType dtype) {
  return std::ranges::find(kElementTypes, dtype, &std::pair<int, DType>::second)->first;
}

WeightFields InitializerFields() {
  return {.list = onnx::GraphProto::kInitializerFieldNumber,
          .data = {TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber,
                   TensorProto::kDoubleDataFieldNumber}};
}

absl::StatusOr<Tensor> ReadTensor(const TensorProto& proto, ModelFile& file,
                                  std::optional<Extent> extent) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ElementType(proto.data_type()));
  if (proto.dims_size() > kMaxRank) return Invalid("the rank is above the limit of ", kMaxRank);
  TensorType type = {dtype, Shape(proto.dims().begin(), proto.dims().end())};
  if (proto.data_location() == TensorProto::EXTERNAL) {
    return FromExternalFile(std::move(type), proto, file);
  }
  if (extent && extent->size > 0) return file.ReadWeight(std::move(type), *extent);
  if (!proto.raw_data().empty()) return TensorFromBytes(std::move(type), proto.raw_data());
  return FromTypedField(std::move(type), proto);
}

}  // namespace kiln::onnx_import
