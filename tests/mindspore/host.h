// Asks for kernels and launches them as MindSpore does, without MindSpore.

#ifndef KILN_TESTS_MINDSPORE_HOST_H_
#define KILN_TESTS_MINDSPORE_HOST_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tests/harness/process.h"

namespace kiln::mindspore {

// Writes the request NAME.info in the folder.
void Request(const std::string& folder, std::string_view name, std::string_view kernel_info);
// Has the command build that request, and the others in its folder.
harness::Outcome Build(const std::string& folder, std::string_view name,
                       std::vector<std::string> environment = {});

// Calls the library NAME.so with three threads, and gives how often it used them.
int Launch(const std::string& folder, std::string_view name, std::vector<void*> buffers);

// Launches it on random inputs, in buffers aligned to only 16 bytes, and compares the results with
// the reference evaluator's. Nothing beside the buffers may change.
absl::Status Check(const std::string& folder, std::string_view name);

}  // namespace kiln::mindspore

#endif  // KILN_TESTS_MINDSPORE_HOST_H_
