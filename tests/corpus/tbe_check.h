#ifndef KILN_TESTS_CORPUS_TBE_CHECK_H_
#define KILN_TESTS_CORPUS_TBE_CHECK_H_

#include <string_view>

#include "absl/status/status.h"
#include "compiler/tbe/registry.h"

namespace kiln {

// Checks each device shape in a TBE job that MindSpore wrote. If the job is for one op that
// `registry` has, writes it again and compares the descriptions of its tensors too.
absl::Status CheckTbeJob(std::string_view job, const tbe::Registry& registry);

}  // namespace kiln

#endif  // KILN_TESTS_CORPUS_TBE_CHECK_H_
