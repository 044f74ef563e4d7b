#include "tensor/dtype.h"

#include <iterator>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

struct Description {
  std::string_view name;
  int bytes;
};

// In the order of DType, which starts at 1.
constexpr Description kTypes[] = {
    {"bool", 1},     {"int8", 1},    {"int16", 2},   {"int32", 4},     {"int64", 8},
    {"uint8", 1},    {"uint16", 2},  {"uint32", 4},  {"uint64", 8},    {"float16", 2},
    {"bfloat16", 2}, {"float32", 4}, {"float64", 8}, {"complex64", 8},
};
static_assert(std::size(kTypes) == static_cast<int>(DType::kComplex64));

}  // namespace

int ByteSize(DType type) { return kTypes[static_cast<int>(type) - 1].bytes; }

std::string_view Name(DType type) { return kTypes[static_cast<int>(type) - 1].name; }

absl::StatusOr<DType> ParseDType(std::string_view name) {
  for (size_t i = 0; i < std::size(kTypes); ++i) {
    if (absl::EqualsIgnoreCase(name, kTypes[i].name)) return static_cast<DType>(i + 1);
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown element type '", name, "'"));
}

}  // namespace kiln
