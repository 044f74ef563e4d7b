#ifndef KILN_COMPILER_FRONTEND_FORMAT_H_
#define KILN_COMPILER_FRONTEND_FORMAT_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/frontend/load.h"

namespace kiln {

// The format that a file's extension, such as ".kiln", stands for; failing that, its content's.
absl::StatusOr<GraphFormat> DetectFormat(std::string_view extension, std::string_view bytes);

// The exported format that a file's first bytes stand for; failing that, its extension's, if any.
std::optional<ModelFormat> DetectModelFormat(std::string_view extension, std::string_view bytes);

// An error if a file's first bytes are those of an archive, or of a stand-in for the real file.
absl::Status CheckNotWrapped(std::string_view bytes);

std::string_view StripByteOrderMark(std::string_view text);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_FORMAT_H_
