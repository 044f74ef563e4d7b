#ifndef KILN_COMPILER_SCHEDULE_ADMIT_H_
#define KILN_COMPILER_SCHEDULE_ADMIT_H_

#include "compiler/schedule/lower.h"
#include "compiler/schedule/roots.h"

namespace kiln::schedule {

// A draft with no members, whose axes are the dimensions that `root` runs over.
Draft EmptyDraftFor(const RootedGraph& graph, NodeId root);

// Adds `root` to the draft's members if its shape fits the axes. The first reduction decides which
// axes are along a row, and, if `may_split`, whether its result takes a second step.
bool Admit(RootedGraph& graph, NodeId root, bool may_split, const Machine& machine, Draft& draft);

// Whether a reduction folds its operand's last axis, and does so for several rows.
bool ReducesWholeRows(const RootedGraph& graph, NodeId reduction);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_ADMIT_H_
