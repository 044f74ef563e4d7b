#include "compiler/frontend/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln {

absl::StatusOr<ByteSource> ByteSource::Open(const std::filesystem::path& path) {
  // Opening a pipe would otherwise wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  ByteSource source({});
  source.descriptor_ = {new int(file), [](const int* descriptor) {
                          close(*descriptor);
                          delete descriptor;
                        }};
  struct stat status = {};
  if (fstat(file, &status) != 0) return absl::ErrnoToStatus(errno, "cannot read the file");
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError("it is not a regular file");
  source.size_ = status.st_size;
  source.identity_ = {status.st_dev, status.st_ino};
  return source;
}

absl::Status ByteSource::CheckHolds(Extent extent) const {
  if (extent.offset >= 0 && extent.size >= 0 && extent.size <= size_ - extent.offset) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the file has ", size_, " bytes, so it lacks the ",
                                                 extent.size, " at offset ", extent.offset));
}

absl::Status ByteSource::Read(Extent extent, void* destination) const {
  ABSL_RETURN_IF_ERROR(CheckHolds(extent));
  char* const bytes = static_cast<char*>(destination);
  if (descriptor_ == nullptr) {
    memory_.copy(bytes, extent.size, extent.offset);
    return absl::OkStatus();
  }
  for (int64_t done = 0; done < extent.size;) {
    const ssize_t count =
        pread(*descriptor_, bytes + done, extent.size - done, extent.offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read the file");
    if (count == 0) return absl::DataLossError("the file shrank while it was being read");
    done += count;
  }
  return absl::OkStatus();
}

}  // namespace kiln
