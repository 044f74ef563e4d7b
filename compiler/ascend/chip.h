#ifndef KILN_COMPILER_ASCEND_CHIP_H_
#define KILN_COMPILER_ASCEND_CHIP_H_

#include "absl/status/status.h"
#include "compiler/ir/graph.h"
#include "compiler/schedule/schedule.h"
#include "tensor/target.h"

namespace kiln::ascend {

schedule::Chip DescribeChip(Target target);

// An Unimplemented error that names the first op that the chip cannot do.
absl::Status CheckSupported(const Graph& body, Target target);

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_CHIP_H_
