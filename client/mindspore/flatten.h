#ifndef KILN_CLIENT_MINDSPORE_FLATTEN_H_
#define KILN_CLIENT_MINDSPORE_FLATTEN_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace kiln::mindspore {

// The shim's image of a CPU program that was compiled with its kernels' code. Refuses symbolic
// sizes, since MindSpore passes a kernel no shapes.
absl::StatusOr<std::string> Flatten(std::string_view name, const CompiledProgram& compiled);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_FLATTEN_H_
