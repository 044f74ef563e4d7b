#ifndef KILN_COMPILER_SCHEDULE_SEQUENCE_H_
#define KILN_COMPILER_SCHEDULE_SEQUENCE_H_

#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

// Orders a tiled nest's instructions into blocks. It hoists what does not vary, makes one pass over
// the row for each reduction that waits for another, keeps costly values in scratch memory between
// passes, and drops what no store needs. Within a row, every load of a buffer precedes the stores
// to it.
void Sequence(LoopNest& nest);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_SEQUENCE_H_
