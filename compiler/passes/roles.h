#ifndef KILN_COMPILER_PASSES_ROLES_H_
#define KILN_COMPILER_PASSES_ROLES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/passes/pass.h"

namespace kiln {

// What clustering may do with a node.
enum class Role : uint8_t {
  // Needs no kernel: an input, a placeholder, a kernel's result, or a Reshape of a stored value.
  kInMemory,
  // Is computed again by each kernel that needs it, since that is cheaper than storing it.
  kRepeated,
  // May share a kernel with its neighbours.
  kFusible,
  // Has a kernel to itself, the views of its operands and its epilogue, whose last op stands for
  // it.
  kLibraryCall,
  // Has a kernel to itself.
  kAlone,
};

// Which nodes may be repeated. Each includes those before it.
enum class Repeat : uint8_t {
  kConstants,
  kViews,
  // Arithmetic on scalars, and simple arithmetic that reads no more than its result would take.
  kCheapOps,
};

// A repeated node stands for at most a dozen ops, so walking through them takes constant time.
std::vector<Role> AssignRoles(const Graph& graph, Target target, Repeat repeat);
// The roles that fuse nothing.
std::vector<Role> UnfusedRoles(const Graph& graph);

// Why the node's role is kAlone, for a node that is no kernel. Empty if it is not.
std::string_view WhyAlone(const Graph& graph, const Node& node, Target target);

// Calls `visit` for each value that `id` reads from, directly or through repeated nodes.
template <typename Visit>
void ForEachSource(const Graph& graph, const std::vector<Role>& roles, NodeId id,
                   const Visit& visit) {
  for (NodeId operand : graph[id].operands) {
    if (roles[operand] == Role::kRepeated) {
      ForEachSource(graph, roles, operand, visit);
    } else {
      visit(operand);
    }
  }
}

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_ROLES_H_
