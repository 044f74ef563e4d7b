#ifndef KILN_COMPILER_PASSES_ORDER_H_
#define KILN_COMPILER_PASSES_ORDER_H_

#include "compiler/passes/launch_list.h"

namespace kiln {

// Puts launches in an order that data flow allows, whatever their order was. A launch that computes
// an update waits, if it can, for the other readers of the old value, and if no launch needs it,
// for those that may fail. One that frees as much memory as it takes runs as soon as it can.
// Otherwise launches keep their order.
void OrderLaunches(LaunchList& list);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_ORDER_H_
