// Ascend kernels that are one call of an aclnn op, and so have no code: the
// custom ops that a host's operator has installed.

#ifndef KILN_COMPILER_ACLNN_OP_KERNEL_H_
#define KILN_COMPILER_ACLNN_OP_KERNEL_H_

#include <string>

#include "absl/status/status.h"
#include "compiler/ir/graph.h"
#include "tensor/target.h"

namespace kiln {
namespace v1 {
class Kernel;
}

// Whether the node is a Custom node that names an installed op, having no kernel of its own.
bool IsVendorOp(const Node& node);
// Refuses a vendor op that the target cannot call. The message does not name the node.
absl::Status CheckVendorOp(const Node& node, Target target);

// The op of a body that is one such call, and null for any other body.
const Node* FindAclnnOp(const Graph& body, Target target);
// "aclnnAddCustom", for a node that FindAclnnOp gave.
std::string AclnnName(const Node& op);
// Requires a canonical body in which FindAclnnOp finds one.
v1::Kernel CompileAclnnOp(const Graph& body, Target target);

}  // namespace kiln

#endif  // KILN_COMPILER_ACLNN_OP_KERNEL_H_
