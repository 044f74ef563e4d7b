#ifndef KILN_COMPILER_IR_GRAPH_PROTO_H_
#define KILN_COMPILER_IR_GRAPH_PROTO_H_

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace kiln {
namespace v1 {
class Graph;
}

// A node without a name is called "%POSITION", and one whose name is taken "NAME%POSITION".
void ToProto(const Graph& graph, v1::Graph* proto);
// Checks all that Builder checks. Each node's origin is its position among inputs and nodes.
absl::StatusOr<Graph> FromProto(const v1::Graph& proto);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_GRAPH_PROTO_H_
