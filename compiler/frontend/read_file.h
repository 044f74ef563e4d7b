#ifndef KILN_COMPILER_FRONTEND_READ_FILE_H_
#define KILN_COMPILER_FRONTEND_READ_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace kiln {

// The content of a file or pipe of at most `max_bytes`. Errors do not name the path.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes);

// The error for content above a limit, which is a whole number of MiB.
absl::Status OverSizeLimit(int64_t max_bytes);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_READ_FILE_H_
