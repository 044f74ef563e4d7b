#ifndef KILN_TESTS_CONFORMANCE_GENERATOR_H_
#define KILN_TESTS_CONFORMANCE_GENERATOR_H_

#include <cstdint>
#include <vector>

#include "compiler/ir/graph.h"
#include "tensor/tensor.h"

namespace kiln {

struct RandomCase {
  Graph graph;
  std::vector<Tensor> inputs;
};

// A valid graph of broadcasts, reductions, views, mixed types, assignments and symbolic sizes, with
// inputs that may hold special values. The same seed always gives the same case, and a smaller
// `max_steps` gives a prefix of it. `on_chip` avoids the types and ops that Ascend lacks.
RandomCase GenerateCase(uint64_t seed, int max_steps = 1000, bool on_chip = false);

}  // namespace kiln

#endif  // KILN_TESTS_CONFORMANCE_GENERATOR_H_
