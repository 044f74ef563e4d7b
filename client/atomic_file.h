#ifndef KILN_CLIENT_ATOMIC_FILE_H_
#define KILN_CLIENT_ATOMIC_FILE_H_

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

// With its parents.
absl::Status CreateFolder(const std::filesystem::path& folder);

// The file appears whole or not at all. False if the name is taken and may not be replaced.
absl::StatusOr<bool> CreateAtomically(const std::filesystem::path& path, std::string_view content,
                                      bool replace = false, mode_t mode = 0666);
// The same, with what `fill` writes to the descriptor, unless it fails.
absl::StatusOr<bool> CreateAtomically(const std::filesystem::path& path,
                                      absl::FunctionRef<absl::Status(int fd)> fill, bool replace,
                                      mode_t mode);

// `path` is for the error.
absl::Status WriteAll(int fd, std::string_view content, const std::filesystem::path& path);

}  // namespace kiln

#endif  // KILN_CLIENT_ATOMIC_FILE_H_
