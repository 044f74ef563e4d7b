#ifndef KILN_COMPILER_SCHEDULE_KERNEL_PROTO_H_
#define KILN_COMPILER_SCHEDULE_KERNEL_PROTO_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "compiler/schedule/schedule.h"

namespace kiln::v1 {
class Kernel;
}

namespace kiln::schedule {

// Each buffer's number in the compiled kernel, or -1 for a constant or an unused temporary.
std::vector<int> BufferSlots(const Schedule& schedule);

struct EmittedNest {
  int64_t entry = 0;
  std::vector<Dim> arguments;
};

// Fills in all of a kernel but its target and code. `nests` has an entry for each loop nest.
absl::Status DescribeKernel(const Graph& body, const Schedule& schedule,
                            std::span<const EmittedNest> nests, v1::Kernel* kernel);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_KERNEL_PROTO_H_
