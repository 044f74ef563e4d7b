#ifndef KILN_COMPILER_SCHEDULE_LIBRARY_CALL_H_
#define KILN_COMPILER_SCHEDULE_LIBRARY_CALL_H_

#include "compiler/schedule/roots.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {

LibraryCall MakeLibraryCall(const RootedGraph& graph, NodeId root);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_LIBRARY_CALL_H_
