#ifndef KILN_COMPILER_INFO_READER_H_
#define KILN_COMPILER_INFO_READER_H_

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Reads MindSpore's composite kernel-info JSON, versions 0 to 2, as a graph with one Fused node.
// The graph and that node are named as the file's `op`; inputs and outputs go by their
// `tensor_name`, in the file's order. Assigns become the body's updates, and those of their results
// that hold nothing become Placeholder nodes of the outer graph. docs/kernel-info.md has the rules.
//
// `symbols`, if given, replace the file's symbols s0, s1, ...
absl::StatusOr<Graph> ReadKernelInfo(std::string_view json, std::span<const Dim> symbols = {});

}  // namespace kiln

#endif  // KILN_COMPILER_INFO_READER_H_
