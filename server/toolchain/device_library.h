#ifndef KILN_SERVER_TOOLCHAIN_DEVICE_LIBRARY_H_
#define KILN_SERVER_TOOLCHAIN_DEVICE_LIBRARY_H_

#include <filesystem>
#include <set>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// The functions, other than intrinsics, that the LLVM IR text declares and that the library, a file
// of LLVM bitcode, does not define. A library that cannot be read is Unavailable.
absl::StatusOr<std::set<std::string_view>> MissingRoutines(std::string_view device_ir,
                                                           const std::filesystem::path& library);

}  // namespace kiln

#endif  // KILN_SERVER_TOOLCHAIN_DEVICE_LIBRARY_H_
