#ifndef KILN_COMPILER_IR_BUILDER_H_
#define KILN_COMPILER_IR_BUILDER_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace kiln {

class Builder;

// A node of a graph under construction.
struct Value {
  Builder* builder = nullptr;
  NodeId id = kNoNode;

  // False once the builder has failed. Such a value has the type of a float32 scalar.
  bool ok() const { return id != kNoNode; }
  // The reference lasts until the next node is added.
  const Node& node() const;
  DType dtype() const { return node().dtype(); }
  Shape shape() const { return node().shape(); }
  int rank() const { return node().type.tensor.rank(); }
};

// Builds a valid graph: each node is checked against the op table and typed as it is added. The
// first error sticks, later calls do nothing, and Finish returns it, so callers check only once.
//
//   Builder b;
//   Value x = b.Input("x", {DType::kFloat32, {Dim::Symbol("batch"), 768}});
//   b.Output(b.Add("Softmax", {x * 0.125}));
//   absl::StatusOr<Graph> graph = std::move(b).Finish();
class Builder {
 public:
  explicit Builder(std::string name = "");
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // All inputs must be added before any other node.
  Value Input(std::string name, TensorType type);
  Value Constant(Tensor literal);
  Value Scalar(DType dtype, double value);
  // A variadic op takes a tuple as its elements, and any op ignores a trailing state. An attribute
  // may be of a kind that converts without loss: 1 for [1], or for 1.0.
  Value Add(Op op, absl::Span<const Value> operands, Attributes attributes = {});
  Value Add(std::string_view op, absl::Span<const Value> operands, Attributes attributes = {});
  // A kFused node.
  Value Fuse(std::shared_ptr<const Graph> body, absl::Span<const Value> operands,
             Attributes attributes = {});
  // A kCustom node, with its body or with only the types that it yields.
  Value Custom(std::shared_ptr<const Graph> body, absl::Span<const Value> operands,
               Attributes attributes);
  Value Custom(absl::Span<const TensorType> result_types, absl::Span<const Value> operands,
               Attributes attributes);
  // Adds a node like `node`, with its name, scope and origin, on new operands.
  Value Copy(const Node& node, absl::Span<const Value> operands);
  // Adds the primitives that the composite `node` stands for. Several results come as a MakeTuple.
  Value Expand(const Node& node, absl::Span<const Value> operands);
  // The same, but composites that the expansion uses stay whole.
  Value ExpandOnce(const Node& node, absl::Span<const Value> operands);

  // Nodes added from now on take their scope and origin from `source`, and errors name it.
  void SetSource(const Node& source);
  void SetName(Value value, std::string name);

  // Records a constraint, unless the two are already equal; two different constants are an error.
  // Returns the simpler one.
  Dim RequireEqual(const Dim& a, const Dim& b);
  // Likewise, as the constraint min(a, b) == a.
  void RequireAtMost(const Dim& a, const Dim& b);
  // Fails the builder with an InvalidArgument error about the node being added.
  Value Fail(std::string_view cause);

  // The name defaults to the node's. A tuple stands for its tensors, named NAME_0, NAME_1, ...
  void Output(Value value, std::string name = "");
  void Update(Value input, Value value);

  const absl::Status& status() const { return status_; }
  const Graph& graph() const { return graph_; }
  absl::StatusOr<Graph> Finish() &&;

 private:
  struct Context;

  bool Owns(absl::Span<const Value> values);
  Value AddNode(Node node, absl::Span<const Value> operands);
  Type TypeOfExpansion(const Node& node, absl::Span<const Value> operands);
  absl::StatusOr<Type> InferType(Node& node, absl::Span<const Value> operands);
  Value RunExpansion(const Node& node, absl::Span<const Value> operands);

  Graph graph_;
  absl::Status status_;
  std::unique_ptr<Context> context_;
};

// Elementwise arithmetic. A number becomes a scalar of the other operand's element type.
Value operator-(Value a);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator-(Value a, double b);
Value operator*(Value a, double b);
Value operator/(Value a, double b);
Value operator+(double a, Value b);
Value operator-(double a, Value b);
Value operator*(double a, Value b);
Value operator/(double a, Value b);

// These add no node where the operand already has that type or shape.
Value Cast(Value x, DType dtype);
Value Reshape(Value x, Shape shape);
Value BroadcastTo(Value x, Shape shape);
// A TupleGetItem, or the operand itself where `tuple` is a MakeTuple.
Value Element(Value tuple, int64_t index);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_BUILDER_H_
