#ifndef KILN_CLIENT_MINDSPORE_BATCH_H_
#define KILN_CLIENT_MINDSPORE_BATCH_H_

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"
#include "client/mindspore/job.h"

namespace kiln::mindspore {

// Answers MindSpore's request NAME.info, whose content is `text`, with NAME.so and NAME.json beside
// it. Along with it go the folder's other requests that have no answer. One of those that fails is
// left alone, to be reported when it is asked for.
absl::Status BuildBatch(const std::filesystem::path& info, std::string_view text,
                        const JobOptions& options);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_BATCH_H_
