// Files that hold code, and so are closed to other users.

#ifndef KILN_CLIENT_MINDSPORE_PRIVATE_FILES_H_
#define KILN_CLIENT_MINDSPORE_PRIVATE_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace kiln::mindspore {

// Creates it and its parents if need be. Refuses one that another user owns or may write to.
absl::Status MakePrivateFolder(const std::filesystem::path& folder);

// The file appears whole or not at all, and whoever has the old one open keeps that.
absl::Status WritePrivateFile(const std::filesystem::path& path, std::string_view content);

// In hexadecimal.
std::string Sha256(std::string_view bytes);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_PRIVATE_FILES_H_
