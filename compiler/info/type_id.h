#ifndef KILN_COMPILER_INFO_TYPE_ID_H_
#define KILN_COMPILER_INFO_TYPE_ID_H_

#include <cstdint>
#include <optional>

#include "tensor/dtype.h"

namespace kiln::info {

// MindSpore's number for an element type, which is how an operand names one.
constexpr int64_t TypeId(DType dtype) {
  constexpr int64_t kInDTypeOrder[] = {30, 32, 33, 34, 35, 37, 38, 39, 40, 42, 45, 43, 44, 48};
  return kInDTypeOrder[static_cast<int>(dtype) - static_cast<int>(DType::kBool)];
}

constexpr std::optional<DType> FromTypeId(int64_t id) {
  for (auto i = static_cast<int>(DType::kBool); i <= static_cast<int>(DType::kComplex64); ++i) {
    if (TypeId(static_cast<DType>(i)) == id) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_TYPE_ID_H_
