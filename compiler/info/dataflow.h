// Which value each tensor name of a dump stands for, and an order in which to compute them.

#ifndef KILN_COMPILER_INFO_DATAFLOW_H_
#define KILN_COMPILER_INFO_DATAFLOW_H_

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "compiler/info/dump.h"

namespace kiln::info {

// A kernel's meaning must not depend on how its ops happen to be listed, so reading an input gives
// its value at entry even if an Assign comes first. There are two exceptions:
//
//   - An accumulator is an input into which a stitched kernel assigns an atomic sum, only to read
//     the sum back. All its readers come after that Assign.
//   - For an input that is assigned more than once, only the file's order can say what is meant.
struct Dataflow {
  // Each op comes after those whose results it uses. This is the file's order where that allows.
  std::vector<const OpDesc*> order;
  // The exceptions: reading one of these gives what was last assigned to it, in `order`.
  absl::flat_hash_set<std::string_view> mutable_inputs;
};

// Fails if a name is defined twice, or if ops form a cycle.
absl::StatusOr<Dataflow> AnalyzeDataflow(const Dump& dump);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_DATAFLOW_H_
