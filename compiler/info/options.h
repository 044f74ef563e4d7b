// How MindSpore spells the options that the op table has as attributes.

#ifndef KILN_COMPILER_INFO_OPTIONS_H_
#define KILN_COMPILER_INFO_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "compiler/ir/attributes.h"

namespace kiln::info {

// Each option that some of MindSpore's ops or releases call by another name.
inline constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"axis", "dim"},
    {"keep_dims", "keepdim"},
    {"format", "data_format"},
    {"multiples", "dims"},
    {"perm", "input_perm"},
    {"depth", "num_classes"},
    {"epsilon", "eps"},
    {"transpose_a", "transpose_x1"},
    {"transpose_b", "transpose_x2"},
    {"group", "groups"},
    {"transpose_a", "adj_x1"},
    {"transpose_b", "adj_x2"},
    {"axis", "dimension"},
    {"beta", "sigma"},
};

// Recent releases pass some options as the numbers of an enumeration.
inline std::optional<Attribute> Enumerator(std::string_view option, int64_t number) {
  constexpr std::tuple<std::string_view, int64_t, std::string_view> kEnumerators[] = {
      {"format", 0, "NCHW"},      {"format", 1, "NHWC"},         {"pad_mode", 0, "PAD"},
      {"pad_mode", 1, "SAME"},    {"pad_mode", 2, "VALID"},      {"reduction", 0, "sum"},
      {"reduction", 1, "mean"},   {"reduction", 2, "none"},      {"approximate", 0, "none"},
      {"approximate", 1, "tanh"}, {"rounding_mode", 1, "trunc"}, {"rounding_mode", 2, "floor"},
  };
  for (const auto& [name, value, text] : kEnumerators) {
    if (name == option && value == number) return std::string(text);
  }
  return std::nullopt;
}

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_OPTIONS_H_
