#ifndef KILN_COMPILER_SCHEDULE_PARTITION_H_
#define KILN_COMPILER_SCHEDULE_PARTITION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/schedule/roots.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// Gives every root a step, gathering roots that share data into as few loop nests as it can. The
// nests come back tiled but not yet sequenced.
absl::StatusOr<std::vector<Step>> Partition(RootedGraph& graph, const Machine& machine);

// A last step that copies the root `source` to `buffer`.
LoopNest CopyNest(RootedGraph& graph, NodeId source, int buffer, const Machine& machine);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_PARTITION_H_
