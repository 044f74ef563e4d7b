#ifndef KILN_COMPILER_REFERENCE_COMPARE_H_
#define KILN_COMPILER_REFERENCE_COMPARE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/reference/evaluate.h"
#include "tensor/tensor.h"

namespace kiln {

struct Comparison {
  struct Difference {
    // `output "y"`, or `input 2` if it has no name.
    std::string tensor;
    // "[3,14]".
    std::string index;
    std::string got;
    std::string want;
    double bound = 0;
  };

  int64_t elements = 0;
  int64_t wrong = 0;
  // Elements that the contract leaves open, such as a comparison of two nearly equal sums.
  int64_t undecided = 0;
  // The wrong element that is farthest outside its bound.
  std::optional<Difference> worst;

  bool ok() const { return wrong == 0; }
  // One line, whether or not the results agree.
  std::string ToString() const;
  absl::Status ToStatus() const;
};

// Judges a run's outputs, and all of its inputs as they are after the run. With no `inputs`, only
// the outputs are judged. Fails if the tensors differ from the reference's in number or type.
absl::StatusOr<Comparison> Compare(const Reference& reference, absl::Span<const Tensor> outputs,
                                   absl::Span<const Tensor> inputs);

}  // namespace kiln

#endif  // KILN_COMPILER_REFERENCE_COMPARE_H_
