#ifndef KILN_TENSOR_DTYPE_H_
#define KILN_TENSOR_DTYPE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// Element types, numbered as in proto/graph.proto.
enum class DType : uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
};

constexpr bool IsSigned(DType type) { return type >= DType::kInt8 && type <= DType::kInt64; }
constexpr bool IsUnsigned(DType type) { return type >= DType::kUint8 && type <= DType::kUint64; }
constexpr bool IsInteger(DType type) { return IsSigned(type) || IsUnsigned(type); }
constexpr bool IsHalf(DType type) { return type == DType::kFloat16 || type == DType::kBfloat16; }
constexpr bool IsFloat(DType type) { return type >= DType::kFloat16 && type <= DType::kFloat64; }

int ByteSize(DType type);

// NumPy's name: "bool", "int32", "bfloat16".
std::string_view Name(DType type);
// The inverse of Name, in any letter case.
absl::StatusOr<DType> ParseDType(std::string_view name);

}  // namespace kiln

#endif  // KILN_TENSOR_DTYPE_H_
