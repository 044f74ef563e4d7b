#ifndef KILN_COMPILER_PASSES_FINGERPRINT_H_
#define KILN_COMPILER_PASSES_FINGERPRINT_H_

#include <compare>
#include <cstdint>

#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace kiln {

// Describes how a value is computed, whatever its place in the graph and its symbols' names. It is
// the same in every process. Different values may share one, so it can order and group, no more.
struct Fingerprint {
  // The longest chain of ops that leads to the value.
  int depth = 0;
  uint64_t hash = 0;

  // Of a value that comes from outside.
  static Fingerprint OfInput(const TensorType& type);
  // Of `node`, before its operands are added.
  static Fingerprint OfOp(const Node& node);
  // Of a whole kernel.
  static Fingerprint OfBody(const Graph& body);

  void AddOperand(const Fingerprint& operand);

  friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;
};

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_FINGERPRINT_H_
