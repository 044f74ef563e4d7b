#include "compiler/schedule/library_call.h"

#include <utility>

namespace kiln::schedule {
namespace {

void ShapeMatrix(StridedView& matrix, bool transpose, int rank) {
  Shape& shape = matrix.type.shape;
  std::vector<Dim>& strides = matrix.index.strides;
  strides.insert(strides.begin(), rank - shape.size(), 0);
  shape.insert(shape.begin(), rank - shape.size(), 1);
  if (!transpose) return;
  std::swap(shape[rank - 2], shape[rank - 1]);
  std::swap(strides[rank - 2], strides[rank - 1]);
}

}  // namespace

LibraryCall MakeLibraryCall(const RootedGraph& graph, NodeId root) {
  const Node& node = graph.nodes[root];
  const RootedGraph::Facts& facts = graph.facts[root];
  LibraryCall call{.op = node.op,
                   .attributes = node.attributes,
                   .result = {facts.buffer, node.type.tensor, {0, DenseStrides(node.shape())}}};
  for (int i = 0; i < node.operands.size(); ++i) {
    call.operands.push_back({graph.facts[facts.sources[i].node].buffer,
                             graph.nodes[node.operands[i]].type.tensor, facts.sources[i].index});
  }
  if (node.op == Op::kMatMul) {
    ShapeMatrix(call.operands[0], node.attributes.Bool("transpose_a"), node.shape().size());
    ShapeMatrix(call.operands[1], node.attributes.Bool("transpose_b"), node.shape().size());
  }
  return call;
}

}  // namespace kiln::schedule
