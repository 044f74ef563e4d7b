#ifndef KILN_EXAMPLES_TRANSFORMER_H_
#define KILN_EXAMPLES_TRANSFORMER_H_

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"

namespace kiln {

struct TransformerSizes {
  int layers = 12;
  Dim batch = 8;
  Dim sequence = 128;
  int hidden = 768;
  int heads = 12;
  int classes = 1000;
};

// One training step of a transformer encoder that classifies each token: forward, backward and
// Adam. The graph yields the loss and overwrites each weight and its two moments.
absl::StatusOr<Graph> TransformerStep(const TransformerSizes& sizes);

}  // namespace kiln

#endif  // KILN_EXAMPLES_TRANSFORMER_H_
