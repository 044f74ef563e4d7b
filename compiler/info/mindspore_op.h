#ifndef KILN_COMPILER_INFO_MINDSPORE_OP_H_
#define KILN_COMPILER_INFO_MINDSPORE_OP_H_

#include <string_view>
#include <vector>

#include "compiler/ir/attributes.h"
#include "compiler/ir/graph.h"

namespace kiln::info {

inline constexpr std::string_view kStridedSliceMasks[] = {"begin_mask", "end_mask", "ellipsis_mask",
                                                          "new_axis_mask", "shrink_axis_mask"};

// A node as MindSpore would have it.
struct MindSporeOp {
  std::string_view name;
  Attributes attributes;
  // Constants that follow the node's own operands: each an integer or a list of them.
  std::vector<Attribute> option_operands;
  // What `option_operands` are called where they are attributes.
  std::vector<std::string_view> option_names;
};

// A composite keeps its name and attributes.
MindSporeOp ToMindSporeOp(const Graph& graph, const Node& node);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_MINDSPORE_OP_H_
