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
  Value Add(Op op, absl::Span<const Value> operands, Attributes attributes = {});
  Value Add(std::string_view op, absl::Span<const Value> operands, Attributes attributes = {});
  // A kFused node.
  Value Fuse(std::shared_ptr<const Graph> body, absl::Span<const Value> operands);
  // Adds a node like `node`, with its name, scope and origin, on new operands.
  Value Copy(const Node& node, absl::Span<const Value> operands);

  // Nodes added from now on take their scope and origin from `source`, and errors name it.
  void SetSource(const Node& source);
  void SetName(Value value, std::string name);

  // Records a constraint, unless the two are already equal; two different constants are an error.
  // Returns the simpler one.
  Dim RequireEqual(const Dim& a, const Dim& b);
  // Fails the builder with an InvalidArgument error about the node being added.
  Value Fail(std::string_view cause);

  void Output(Value value, std::string name = "");
  void Update(Value input, Value value);

  const absl::Status& status() const { return status_; }
  const Graph& graph() const { return graph_; }
  absl::StatusOr<Graph> Finish() &&;

 private:
  Graph graph_;
  absl::Status status_;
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

}  // namespace kiln

#endif  // KILN_COMPILER_IR_BUILDER_H_
