#ifndef KILN_COMPILER_PASSES_CLUSTER_H_
#define KILN_COMPILER_PASSES_CLUSTER_H_

#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Gathers the nodes of a flattened graph into kernels that are as large as they can be without
// making a cycle, in linear time.
LaunchList Cluster(Graph graph, const PassContext& context);

// Gives each op a kernel to itself.
LaunchList ListUnfused(Graph graph);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_CLUSTER_H_
