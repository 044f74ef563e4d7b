#include "process/secret_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "process/file_descriptor.h"

namespace kiln {

absl::StatusOr<std::string> ReadSecretFile(std::string_view option, const std::string& path) {
  constexpr size_t kMaxBytes = 16 << 20;
  const auto failure = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(option, "=", path, ": ", cause));
  };
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return failure(strerror(errno));
  std::string text;
  char buffer[4096];
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), buffer, sizeof buffer))) {
    if (size < 0) return failure(strerror(errno));
    text.append(buffer, size);
    if (text.size() > kMaxBytes) return failure("the file is larger than the limit of 16 MiB");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return failure("the file is in UTF-16: save it as UTF-8");
  }
  return std::string(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
}

}  // namespace kiln
