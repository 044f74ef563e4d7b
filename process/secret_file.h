#ifndef KILN_PROCESS_SECRET_FILE_H_
#define KILN_PROCESS_SECRET_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// Every byte of a file that holds a secret. Errors start with `option` and never quote the file.
// The limit is 16 MiB. A pipe, as the shell's <(...) makes, gives what it gave the first time.
absl::StatusOr<std::string> ReadSecretBytes(std::string_view option, const std::string& path);

// The same for a text, such as tokens or certificates, without its byte-order mark.
absl::StatusOr<std::string> ReadSecretText(std::string_view option, const std::string& path);

// The same, and without the blanks around it.
absl::StatusOr<std::string> ReadSecretFile(std::string_view option, const std::string& path);

}  // namespace kiln

#endif  // KILN_PROCESS_SECRET_FILE_H_
