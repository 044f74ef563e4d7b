#ifndef KILN_CLIENT_CONFORMANCE_CASES_H_
#define KILN_CLIENT_CONFORMANCE_CASES_H_

// The numeric contract of docs/numerics.md, fault by fault, for any device. Expected values are
// written out, so they hold the reference evaluator to the contract as well as compiled code.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "tensor/target.h"
#include "tensor/tensor.h"

namespace kiln::conformance {

// Numbers that repeat to fill a tensor.
using Pattern = std::vector<double>;

struct Case {
  // What holds. Several cases may show one rule.
  std::string rule;
  // IR text, in which the symbol N stands for each of `lengths` in turn.
  std::string text;
  // These repeat too, if the graph has more inputs.
  std::vector<Pattern> inputs;
  std::vector<Pattern> outputs;
  double tolerance = 0;
  std::vector<int> lengths = {1, 7, 17, 1025};
  // If there are any, the launch must fail with one of these in its message.
  std::vector<std::string> errors;
  // Billions of elements: too many for the evaluator, or for an unfused graph's temporaries.
  bool is_huge = false;

  // `lengths`, or just one of them if the graph has no N.
  std::vector<int> LengthsThatMatter() const;
  Graph SymbolicGraph() const;
  Graph GraphAt(int length) const;
  std::vector<Tensor> InputsAt(int length) const;
  // The largest difference from the expected values, or what is wrong with a launch's result.
  absl::StatusOr<double> Judge(const absl::StatusOr<std::vector<Tensor>>& results) const;
};

// Those that may fault a device come last.
std::vector<Case> Cases();

// Whether a compile failed because the graph has an element type that the target lacks, and says
// so.
bool IsRefusalOfALackedType(const absl::Status& status, const Graph& graph, Target target);

}  // namespace kiln::conformance

#endif  // KILN_CLIENT_CONFORMANCE_CASES_H_
