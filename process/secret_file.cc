#include "process/secret_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "process/file_descriptor.h"

namespace kiln {
namespace {

constexpr size_t kMaxBytes = 16 << 20;

absl::Status Unusable(std::string_view option, std::string_view path, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(option, "=", path, ": ", cause));
}

// Hexadecimal, Base64 and PEM have no dot, and no token is shorter than this.
bool MayBeTheSecretItself(std::string_view path) {
  return path.size() >= 16 && !path.starts_with('/') && !absl::StrContains(path, '.');
}

absl::StatusOr<std::string> ReadToEnd(std::string_view option, const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) {
    const char* cause = strerror(errno);
    if (!MayBeTheSecretItself(path)) return Unusable(option, path, cause);
    return Unusable(option, "...", absl::StrCat(cause, "; give a file's name, not its content"));
  }
  std::string bytes;
  char buffer[4096];
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), buffer, sizeof buffer))) {
    if (size < 0) return Unusable(option, path, strerror(errno));
    bytes.append(buffer, size);
    if (bytes.size() > kMaxBytes) {
      return Unusable(option, path, "the file is larger than the limit of 16 MiB");
    }
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> ReadSecretBytes(std::string_view option, const std::string& path) {
  struct stat file;
  if (stat(path.c_str(), &file) != 0 || !S_ISFIFO(file.st_mode)) return ReadToEnd(option, path);

  // A second read would find the pipe empty, or wait for a writer for ever.
  static absl::NoDestructor<absl::Mutex> mutex;
  static absl::NoDestructor<std::map<std::pair<dev_t, ino_t>, absl::StatusOr<std::string>>> pipes;
  absl::MutexLock lock(*mutex);
  const auto [pipe, is_new] = pipes->try_emplace({file.st_dev, file.st_ino});
  if (is_new) pipe->second = ReadToEnd(option, path);
  return pipe->second;
}

absl::StatusOr<std::string> ReadSecretText(std::string_view option, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadSecretBytes(option, path));
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return Unusable(option, path, "the file is in UTF-16: save it as UTF-8");
  }
  return std::string(absl::StripPrefix(bytes, "\xEF\xBB\xBF"));
}

absl::StatusOr<std::string> ReadSecretFile(std::string_view option, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSecretText(option, path));
  return std::string(absl::StripAsciiWhitespace(text));
}

}  // namespace kiln
