#ifndef KILN_CLIENT_CONFORMANCE_FUNCTIONS_H_
#define KILN_CLIENT_CONFORMANCE_FUNCTIONS_H_

// How close a device's float32 functions come to the exact values.

#include <span>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"
#include "tensor/tensor.h"

namespace kiln::conformance {

struct WorstError {
  // Infinite for a wrong NaN or a zero of the wrong sign.
  double ulps = 0;
  float x = 0, y = 0, got = 0;
};

struct Function {
  std::string_view op;
  int operands;
  double (*exact)(double x, double y);
  // What docs/numerics.md allows.
  double max_ulps = 4;

  Graph SymbolicGraph() const;
  // Special values, then values of every magnitude, then the moderate ones that models meet.
  std::vector<Tensor> Inputs(int count) const;
  WorstError Measure(std::span<const Tensor> inputs, const Tensor& result) const;
};

std::span<const Function> Functions();

}  // namespace kiln::conformance

#endif  // KILN_CLIENT_CONFORMANCE_FUNCTIONS_H_
