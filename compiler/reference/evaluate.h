#ifndef KILN_COMPILER_REFERENCE_EVALUATE_H_
#define KILN_COMPILER_REFERENCE_EVALUATE_H_

// The reference evaluator: plain loops in wide arithmetic, sharing no code with the emitters.
// docs/numerics.md gives the contract that it holds and how its bounds are made.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "tensor/tensor.h"

namespace kiln {

// What a graph gives for one set of inputs.
struct Reference {
  struct Result {
    std::string name;
    Tensor value;
    // For each element, or each part of a complex one, how far from `value` a correct result may
    // be. Infinity means that anything is correct. It has no elements if all bounds are zero.
    Tensor bound;
    // False for an input that the graph does not update.
    bool is_result = true;
  };

  std::vector<Result> outputs;
  // Every input as the graph leaves it. One that is not updated shares the caller's memory.
  std::vector<Result> inputs;
};

// Takes any valid graph, and leaves `inputs` unchanged. Fails if they contradict the graph's types
// or constraints, if an index is out of range, or on a Custom node without a body.
absl::StatusOr<Reference> Evaluate(const Graph& graph, absl::Span<const Tensor> inputs);

}  // namespace kiln

#endif  // KILN_COMPILER_REFERENCE_EVALUATE_H_
