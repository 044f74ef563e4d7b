#ifndef KILN_COMPILER_INFO_WRITER_H_
#define KILN_COMPILER_INFO_WRITER_H_

#include <string>

#include "compiler/ir/graph.h"
#include "tensor/target.h"

namespace kiln {

struct KernelInfo {
  // "Fused_Add_Mul_fusion_<hash>": letters, digits and underscores. A label, never a key.
  std::string name;
  // One line, without a newline.
  std::string json;
};

// Describes a kernel in version 2 of MindSpore's kernel-info format. `body` must be a canonical
// graph of primitives. Reading the result gives a Fused node whose body has the same digest.
KernelInfo WriteKernelInfo(const Graph& body, Target target);

// How MindSpore spells an Ascend target: "Ascend910B2".
std::string SocVersion(Target target);

}  // namespace kiln

#endif  // KILN_COMPILER_INFO_WRITER_H_
