#ifndef KILN_COMPILER_IR_TEXT_H_
#define KILN_COMPILER_IR_TEXT_H_

// The text form of graphs, kept in files that end in .kiln. docs/ir.md has the whole syntax.
//
//   graph scale(x: float32[batch,768], w: float32[768]) {
//     t = Mul(Add(x, 1), w)  # A bare number has the other operand's element type.
//     y: float32[batch] = ReduceSum(t, axis=[1])
//     c: int32[2,2] = [[1, 2], [3, 4]]
//     a, b = Fused(t) graph(p: float32[batch,768]) { return Exp(p), Neg(p) }
//     update w = Mul(w, 0.5)
//     return y, a as exponentials
//   }

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Errors begin with "LINE:COLUMN: ".
absl::StatusOr<Graph> ParseGraph(std::string_view text);

// One node a line: `y: float32[4] = Add(x, %2)`, where %2 is an unnamed node. ParseGraph gives the
// same graph back, but for the nodes' origins and the payloads of NaNs.
std::string ToText(const Graph& graph);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_TEXT_H_
