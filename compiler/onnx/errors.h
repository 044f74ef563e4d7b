#ifndef KILN_COMPILER_ONNX_ERRORS_H_
#define KILN_COMPILER_ONNX_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::onnx_import {

using ops::Invalid;

inline std::string Quoted(std::string_view name) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(name), "\"");
}

// Says what an error is about, such as `input "x"`.
inline absl::Status About(std::string_view kind, std::string_view name, const absl::Status& error) {
  return {error.code(), absl::StrCat(kind, " ", Quoted(name), ": ", error.message())};
}

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_ERRORS_H_
