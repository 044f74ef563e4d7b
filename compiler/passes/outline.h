#ifndef KILN_COMPILER_PASSES_OUTLINE_H_
#define KILN_COMPILER_PASSES_OUTLINE_H_

#include <string_view>
#include <vector>

#include "compiler/passes/launch_list.h"
#include "compiler/passes/roles.h"

namespace kiln {

// Says which kernel computes each node of a graph.
struct Partition {
  static constexpr int kNoGroup = -1;

  std::vector<Role> roles;
  // For each node, its group, unless it is in memory or repeated. No path may leave a group and
  // come back. Where data flow allows, lower groups are launched first.
  std::vector<int> group_of;
  // For each group: why it is one plain op, or nothing.
  std::vector<std::string_view> plain_reasons;
};

// Makes a launch of each group. The order of a kernel's inputs and outputs follows from what it
// computes, not from its place in the graph, so repeated layers give identical bodies.
LaunchList Outline(Graph graph, const Partition& partition);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_OUTLINE_H_
