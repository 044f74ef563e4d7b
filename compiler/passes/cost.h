#ifndef KILN_COMPILER_PASSES_COST_H_
#define KILN_COMPILER_PASSES_COST_H_

// The cost model: a memory-bound kernel takes as long as the bytes that it moves.

#include <cstdint>
#include <limits>

#include "compiler/flags.h"
#include "compiler/ir/graph.h"

namespace kiln {

// These take each size that is not known yet to be a moderate one. A tuple or a state has none.
double EstimateElements(const TensorType& type);
double EstimateBytes(const TensorType& type);
inline double EstimateBytes(const Node& node) {
  return node.type.is_tensor() ? EstimateBytes(node.type.tensor) : 0;
}

// What a kernel reads and writes.
double BytesMoved(const Graph& body);
// The same if each of its ops, views aside, were a kernel.
double BytesMovedUnfused(const Graph& body);

// Whether a node counts towards composite_op_limit_size.
inline bool IsCountedOp(const Node& node) {
  return node.op != Op::kInput && node.op != Op::kConstant && node.op != Op::kTupleGetItem;
}

struct KernelSize {
  static constexpr int kUnlimited = std::numeric_limits<int>::max();

  static KernelSize Of(const Graph& body);
  // The most that the flags allow a fused kernel.
  static KernelSize Limit(const Flags& flags);

  bool Within(const KernelSize& limit) const {
    return ops <= limit.ops && inputs <= limit.inputs && outputs <= limit.outputs;
  }
  friend KernelSize operator+(const KernelSize& a, const KernelSize& b) {
    return {a.ops + b.ops, a.inputs + b.inputs, a.outputs + b.outputs};
  }

  int ops = 0;
  int inputs = 0;
  // An update counts as one.
  int outputs = 0;
};

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_COST_H_
