#ifndef KILN_COMPILER_PASSES_SELECT_H_
#define KILN_COMPILER_PASSES_SELECT_H_

#include <string_view>

#include "absl/status/status.h"
#include "compiler/passes/pass.h"

namespace kiln {

// Applies the op lists: gives each node that must stay as it is the attribute `keep_basic`, whose
// value says why. Later passes neither expand, rewrite nor fuse such a node.
absl::Status SelectOps(Graph& graph, const PassContext& context);

// Why the node's attributes keep it as it is. Empty if they do not.
std::string_view WhyKept(const Node& node, Target target);

// Why generated code for `target` cannot hold the node. Empty if it can.
std::string_view WhyTargetCannotFuse(const Graph& graph, const Node& node, Target target);

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_SELECT_H_
