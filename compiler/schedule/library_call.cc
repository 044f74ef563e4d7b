#include "compiler/schedule/library_call.h"

#include <span>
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

void SetDenseShape(StridedView& view, Shape shape) {
  view.index.strides = DenseStrides(shape);
  view.type.shape = std::move(shape);
}

// The sizes of a Gather or a Scatter, with neighbouring axes merged.
struct Picking {
  Picking(std::span<const Dim> data, std::span<const Dim> indices, const Attributes& attributes) {
    const int axis = attributes.Int("axis"), batch_dims = attributes.Int("batch_dims");
    batch = ElementCount(data.first(batch_dims));
    before = ElementCount(data.first(axis).subspan(batch_dims));
    length = data[axis];
    after = ElementCount(data.subspan(axis + 1));
    picks = ElementCount(indices.subspan(batch_dims));
  }

  Dim batch, before, length, after, picks;
};

void ShapeScatter(LibraryCall& call) {
  const auto [batch, before, length, after, picks] =
      Picking(call.result.type.shape, call.operands[1].type.shape, call.attributes);
  SetDenseShape(call.operands[0], {batch, before, length, after});
  SetDenseShape(call.operands[1], {batch, picks});
  SetDenseShape(call.operands[2], {batch, before, picks, after});
  SetDenseShape(call.result, {batch, before, length, after});
  // Values that are in place already do not count as read, so they may be written around the cache.
  if (call.operands[0].buffer == call.result.buffer) call.operands.erase(call.operands.begin());
}

void ShapeCumSum(LibraryCall& call) {
  const int axis = call.attributes.Int("axis");
  const std::span<const Dim> given = call.result.type.shape;
  const Shape shape = {ElementCount(given.first(axis)), given[axis],
                       ElementCount(given.subspan(axis + 1))};
  SetDenseShape(call.operands[0], shape);
  SetDenseShape(call.result, shape);
}

// Libraries limit the rank, and need not know unsigned types. So the data becomes [before, axis,
// after] with a list of indices or, given batch dimensions, [batch, before, axis, after] with an
// index for each element of the result.
void ShapeGather(LibraryCall& call) {
  const auto [batch, before, length, after, picks] =
      Picking(call.operands[0].type.shape, call.operands[1].type.shape, call.attributes);

  DType dtype = call.result.type.dtype;
  if (dtype == DType::kUint16) dtype = DType::kInt16;
  if (dtype == DType::kUint32) dtype = DType::kInt32;
  if (dtype == DType::kUint64) dtype = DType::kInt64;
  const auto reshape = [&](StridedView& view, const Dim& along_axis) {
    view.type = {dtype, {before, along_axis, after}};
    if (batch != 1) view.type.shape.insert(view.type.shape.begin(), batch);
    view.index.strides = DenseStrides(view.type.shape);
  };
  reshape(call.operands[0], length);
  reshape(call.result, picks);
  StridedView& indices = call.operands[1];
  indices.type.shape = batch == 1 ? Shape{picks} : call.result.type.shape;
  indices.index.strides = batch == 1 ? Shape{1} : Shape{picks, 0, 1, 0};
  call.attributes = {{"axis", int64_t{call.result.type.rank() - 2}}};
}

}  // namespace

LibraryCall MakeLibraryCall(const RootedGraph& graph, NodeId root) {
  const Node& node = graph.nodes[root];
  const RootedGraph::Facts& facts = graph.facts[root];
  LibraryCall call{.op = node.op,
                   .attributes = node.attributes,
                   .result = {facts.buffer, node.type.tensor,
                              facts.window.value_or(Index{0, DenseStrides(node.shape())})},
                   .epilogue = facts.epilogue};
  for (int i = 0; i < node.operands.size(); ++i) {
    call.operands.push_back({graph.facts[facts.sources[i].node].buffer,
                             graph.nodes[node.operands[i]].type.tensor, facts.sources[i].index});
  }
  if (node.op == Op::kMatMul) {
    ShapeMatrix(call.operands[0], node.attributes.Bool("transpose_a"), node.shape().size());
    ShapeMatrix(call.operands[1], node.attributes.Bool("transpose_b"), node.shape().size());
  }
  if (node.op == Op::kGather) ShapeGather(call);
  if (node.op == Op::kScatter) ShapeScatter(call);
  if (node.op == Op::kCumSum) ShapeCumSum(call);
  return call;
}

}  // namespace kiln::schedule
