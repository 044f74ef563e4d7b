#ifndef KILN_COMPILER_IR_GRAPH_H_
#define KILN_COMPILER_IR_GRAPH_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/attributes.h"
#include "compiler/ir/op.h"
#include "tensor/tensor.h"
#include "tensor/tensor_type.h"

namespace kiln {

inline constexpr int kMaxNodes = 1'000'000;
inline constexpr int kMaxNestingDepth = 100;

struct Graph;
struct OpDef;

// A position in Graph::nodes. It also names the one value that the node yields.
using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

// A tensor, a tuple, or the state that orders side effects.
struct Type {
  enum class Kind : uint8_t { kTensor, kTuple, kState };

  Kind kind = Kind::kTensor;
  TensorType tensor;
  // Shared, so that tuples of tuples cost no more than the nodes that build them.
  std::shared_ptr<const std::vector<Type>> elements;
  // How deeply tuples nest here, and how many elements they have in all.
  int32_t depth = 0;
  int32_t total_elements = 0;

  static Type Of(TensorType tensor) { return {.tensor = std::move(tensor)}; }
  static Type Tuple(std::vector<Type> elements);
  static Type State() { return {.kind = Kind::kState}; }

  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_tuple() const { return kind == Kind::kTuple; }
  std::string ToString() const;
  friend bool operator==(const Type& a, const Type& b);
};

struct Node {
  Op op = Op::kInput;
  const OpDef* def = nullptr;
  absl::InlinedVector<NodeId, 3> operands;
  // Defaults are filled in. A primitive's are in normal form: axes non-negative, no -1 in a shape.
  Attributes attributes;
  Type type;
  std::shared_ptr<const Tensor> literal;
  // Its inputs are this node's operands, and its symbols are those of the graph around it.
  std::shared_ptr<const Graph> body;

  // These three tell the user where a node came from, and never affect what is compiled.
  std::string name;
  std::string scope;
  NodeId origin = kNoNode;

  std::string_view op_name() const;
  // For nodes that yield a tensor.
  DType dtype() const { return type.tensor.dtype; }
  const Shape& shape() const { return type.tensor.shape; }
};

// A function from tensors to tensors. Builder makes graphs; passes make new ones from old.
//
// Nodes run in order. An op that names an input sees the latest Assign to it. A graph without
// tuples or side-effect ops, other than the TupleGetItem of a kernel or a composite, is
// *functional*: its nodes may run in any order that respects operands, and only `updates` change
// its inputs.
struct Graph {
  struct Output {
    NodeId value;
    std::string name;
  };
  // Once all outputs and all updates' values are known, `input` is overwritten with `value`.
  struct Update {
    NodeId input;
    NodeId value;
  };
  // Checked at each launch.
  struct Constraint {
    Dim left;
    Dim right;
    friend bool operator==(const Constraint&, const Constraint&) = default;
  };

  std::string name;
  // The inputs come first, in argument order, and every node comes after its operands.
  std::vector<Node> nodes;
  int input_count = 0;
  // Tensors. The same value may appear twice, and may be an input.
  std::vector<Output> outputs;
  // At most one for each input, in the order of the inputs.
  std::vector<Update> updates;
  std::vector<Constraint> constraints;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

}  // namespace kiln

#endif  // KILN_COMPILER_IR_GRAPH_H_
