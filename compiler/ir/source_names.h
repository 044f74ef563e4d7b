#ifndef KILN_COMPILER_IR_SOURCE_NAMES_H_
#define KILN_COMPILER_IR_SOURCE_NAMES_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/graph.h"

namespace kiln {

// A message about a canonical graph says `node %7 (Add)`. These make that `node "sum" (Add) in
// encoder/0`, with the name and scope that the node has in `source`, which was canonicalised.
std::string WithSourceNames(std::string_view message, const Canonical& canonical,
                            const Graph& source);
absl::Status WithSourceNames(const absl::Status& status, const Canonical& canonical,
                             const Graph& source);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_SOURCE_NAMES_H_
