#ifndef KILN_COMPILER_FRONTEND_MODEL_H_
#define KILN_COMPILER_FRONTEND_MODEL_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "tensor/weight.h"

namespace kiln {

// A model's weights do not count.
inline constexpr int64_t kMaxGraphBytes = int64_t{256} << 20;
// Larger constants stay with the client, as weights do.
inline constexpr int64_t kMaxInlineConstantBytes = 256;

struct Model {
  Graph graph;
  // The values of the graph's last weights.size() inputs: the file's parameters and large
  // constants.
  std::vector<Weight> weights;

  // How many inputs the caller supplies.
  int user_input_count() const { return graph.input_count - static_cast<int>(weights.size()); }
};

// Turns constants above kMaxInlineConstantBytes into trailing inputs.
absl::StatusOr<Model> LiftConstants(Graph graph);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_MODEL_H_
