#ifndef KILN_SERVER_TOOLCHAIN_BUILD_BINARY_H_
#define KILN_SERVER_TOOLCHAIN_BUILD_BINARY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/toolchain/toolchain.h"
#include "tensor/target.h"

namespace kiln {

// Runs the vendor's compiler on the text of an MLIR module, in a PrivateFolder, and checks that the
// chip's device library has every routine that the result calls. The errors are:
//   ResourceExhausted  the tiles do not fit the on-chip buffer.
//   Unimplemented      the compiler refused the module or crashed on it, or a routine is missing.
//   Unavailable        the machine or the installation is at fault, so the module may be fine.
absl::StatusOr<std::string> BuildBinary(const Toolchain& toolchain, Target target,
                                        std::string_view source);

}  // namespace kiln

#endif  // KILN_SERVER_TOOLCHAIN_BUILD_BINARY_H_
