// Matches an op's tensors and attributes with those that the registry lists.

#ifndef KILN_COMPILER_TBE_BINDING_H_
#define KILN_COMPILER_TBE_BINDING_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/tbe/job.h"
#include "compiler/tbe/registry.h"

namespace kiln::tbe {

struct BoundParameter {
  const Parameter* parameter;
  // Each has a format. Empty for an optional parameter that is missing.
  std::vector<OpTensor> tensors;
};

// The entry's inputs, then its outputs. Tensors without a format take those of a signature that has
// their element types, if possible one of plain formats.
absl::StatusOr<std::vector<BoundParameter>> BindTensors(const SingleOp& op,
                                                        const RegisteredOp& entry);

// The op's value for a registered attribute, else its default, else nothing if it is optional.
absl::StatusOr<std::optional<Attribute>> BindAttribute(const SingleOp& op,
                                                       const RegisteredAttribute& attribute);

}  // namespace kiln::tbe

#endif  // KILN_COMPILER_TBE_BINDING_H_
