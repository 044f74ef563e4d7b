// An image that is kept channels-last has a twin in that layout, and is itself a Transpose of the
// twin. Ops that can work on the twin do. The others read the Transpose, which is a view.

#include "compiler/passes/layout.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "compiler/epilogue.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/select.h"

namespace kiln {
namespace {

bool WorksOnImages(const Node& node) { return IsConvolution(node.op) || IsPooling(node.op); }

// Where an axis of an image is in its twin.
int64_t TwinAxis(int64_t axis, int rank) { return axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1; }

std::vector<int64_t> ChannelsFirst(int rank) {
  std::vector<int64_t> perm;
  for (int axis = 0; axis < rank; ++axis) perm.push_back(TwinAxis(axis, rank));
  return perm;
}

Value Permute(Value x, const std::vector<int64_t>& perm) {
  Shape shape;
  std::vector<int64_t> moved;
  for (int64_t axis : perm) {
    shape.push_back(x.node().shape()[axis]);
    if (shape.back() != 1) moved.push_back(axis);
  }
  if (absl::c_is_sorted(moved)) return Reshape(x, shape);
  return x.builder->Add(Op::kTranspose, {x},
                        {{"perm", std::vector<Dim>(perm.begin(), perm.end())}});
}

class Layouts {
 public:
  explicit Layouts(Target target) : target_(target) {}

  Value operator()(Builder& b, const Node& node, Operands operands) {
    if (!WhyKept(node, target_).empty()) return b.Copy(node, operands);
    if (WorksOnImages(node) && node.op != Op::kConv2DBackpropFilter) {
      return ImageOf(TwinOf(b.Copy(node, operands), node.shape().size()));
    }
    if (node.op == Op::kTranspose && node.shape().size() > 2)
      return Transpose(b, node, operands[0]);
    const auto is_image = [&](Value x) {
      return twins_.contains(x.id) && x.rank() >= node.type.tensor.rank();
    };
    if (absl::c_none_of(operands, is_image)) return b.Copy(node, operands);
    if (IsReduction(node.op)) return Reduce(b, node, operands[0]);
    if (!IsElementwise(node.op) && node.op != Op::kConcat) return b.Copy(node, operands);

    const int rank = node.shape().size();
    std::vector<Value> twins;
    for (Value operand : operands) twins.push_back(TwinOf(operand, rank));
    Node moved = node;
    if (node.op == Op::kConcat)
      moved.attributes.Set("axis", TwinAxis(node.attributes.Int("axis"), rank));
    return ImageOf(b.Copy(moved, twins));
  }

 private:
  // The graph may itself take or give images channels-last.
  Value Transpose(Builder& b, const Node& node, Value x) {
    const std::vector<int64_t> perm = node.attributes.Ints("perm");
    if (perm == ChannelsLast(x.rank()) && twins_.contains(x.id)) return twins_.at(x.id);
    const Value result = b.Copy(node, {x});
    if (perm == ChannelsFirst(x.rank())) twins_[result.id] = x;
    return result;
  }

  Value Reduce(Builder& b, const Node& node, Value image) {
    std::vector<int64_t> axes = node.attributes.Ints("axis");
    for (int64_t& axis : axes) axis = TwinAxis(axis, image.rank());
    absl::c_sort(axes);
    Node moved = node;
    moved.attributes.Set("axis", std::vector<Dim>(axes.begin(), axes.end()));
    moved.attributes.Set("keep_dims", true);
    return Reshape(ImageOf(b.Copy(moved, {twins_.at(image.id)})), node.shape());
  }

  // For any operand that broadcasts to an image of this rank.
  Value TwinOf(Value x, int rank) {
    if (x.rank() == 0) return x;
    const auto twin = twins_.find(x.id);
    if (twin != twins_.end() && x.rank() == rank) return twin->second;
    Shape shape = x.shape();
    shape.insert(shape.begin(), rank - x.rank(), 1);
    return Permute(Reshape(x, shape), ChannelsLast(rank));
  }

  Value ImageOf(Value twin) {
    const Value image = Permute(twin, ChannelsFirst(twin.rank()));
    if (image.id != twin.id && image.node().op == Op::kTranspose) twins_[image.id] = twin;
    return image;
  }

  const Target target_;
  absl::flat_hash_map<NodeId, Value> twins_;
};

}  // namespace

absl::Status ChooseLayouts(Graph& graph, const PassContext& context) {
  if (IsAscend(context.target) || absl::c_count_if(graph.nodes, WorksOnImages) < 2) {
    return absl::OkStatus();
  }
  Layouts layouts(context.target);
  ABSL_ASSIGN_OR_RETURN(graph, Rewrite(graph, layouts));
  return absl::OkStatus();
}

}  // namespace kiln
