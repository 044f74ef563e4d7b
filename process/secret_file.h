#ifndef KILN_PROCESS_SECRET_FILE_H_
#define KILN_PROCESS_SECRET_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// The text of a file of tokens or certificates, without a byte-order mark and the blanks around it.
// Errors start with `option=path` and never quote the file. The limit is 16 MiB.
absl::StatusOr<std::string> ReadSecretFile(std::string_view option, const std::string& path);

}  // namespace kiln

#endif  // KILN_PROCESS_SECRET_FILE_H_
