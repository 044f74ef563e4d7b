#include "client/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "process/file_descriptor.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

absl::Status FileError(std::string_view action, const fs::path& path) {
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot ", action, " ", path.string()));
}

}  // namespace

absl::Status CreateFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", folder.string()));
}

absl::Status WriteAll(int fd, std::string_view content, const fs::path& path) {
  while (!content.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, content.data(), content.size()));
    if (written < 0) return FileError("write", path);
    content.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CreateAtomically(const fs::path& path, std::string_view content, bool replace,
                                      mode_t mode) {
  return CreateAtomically(path, [&](int fd) { return WriteAll(fd, content, path); }, replace, mode);
}

// Unlike rename, link never replaces a file.
absl::StatusOr<bool> CreateAtomically(const fs::path& path,
                                      absl::FunctionRef<absl::Status(int fd)> fill, bool replace,
                                      mode_t mode) {
  absl::BitGen random;
  const fs::path temporary =
      path.parent_path() / absl::StrCat(".kiln-", absl::Hex(absl::Uniform<uint64_t>(random)));
  const FileDescriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.valid()) return FileError("write", path);
  absl::Cleanup remove = [&] { unlink(temporary.c_str()); };
  ABSL_RETURN_IF_ERROR(fill(file.get()));
  if ((replace ? rename : link)(temporary.c_str(), path.c_str()) == 0) return true;
  if (errno == EEXIST) return false;
  return FileError("write", path);
}

}  // namespace kiln
