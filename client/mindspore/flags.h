#ifndef KILN_CLIENT_MINDSPORE_FLAGS_H_
#define KILN_CLIENT_MINDSPORE_FLAGS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::mindspore {

// MindSpore's graph_kernel_flags for a job: the user's, and Kiln's wherever they leave room. With
// `split`, MindSpore cuts its clusters up as it does for AKG. Refuses flags that would send kernels
// to another compiler.
absl::StatusOr<std::string> FlagsForJob(std::string_view user_flags, bool split);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_FLAGS_H_
