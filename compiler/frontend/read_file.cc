#include "compiler/frontend/read_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace kiln {

absl::Status OverSizeLimit(int64_t max_bytes) {
  return absl::ResourceExhaustedError(
      absl::StrCat("over the size limit of ", max_bytes >> 20, " MiB"));
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  absl::Cleanup closer = [file] { close(file); };
  struct stat status = {};
  if (fstat(file, &status) == 0 && status.st_size > max_bytes) return OverSizeLimit(max_bytes);

  // A pipe has no size, so the buffer may have to grow.
  std::string bytes(status.st_size + 1, '\0');
  int64_t size = 0;
  while (const ssize_t count = read(file, bytes.data() + size, bytes.size() - size)) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read the file");
    size += count;
    if (size > max_bytes) return OverSizeLimit(max_bytes);
    if (size == bytes.size()) bytes.resize(std::min(2 * size + 4096, max_bytes + 1));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace kiln
