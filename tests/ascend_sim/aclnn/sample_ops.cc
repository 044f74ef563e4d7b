// A vendor's package of custom ops. README.md lists them.

#include <algorithm>
#include <cstring>

#include "tests/ascend_sim/aclnn/op.h"

namespace kiln::ascend_sim {
namespace {

using Handles = std::vector<const aclTensor*>;
using In = const aclTensor*;
using Out = aclTensor*;

Op Checked(Op op) {
  for (const Handles* side : {&op.inputs, &op.outputs}) {
    for (const aclTensor* handle : *side) {
      const Tensor tensor = TensorOf(handle);
      Require(tensor.type == ACL_FLOAT && tensor.shape == TensorOf(op.inputs[0]).shape,
              kBadArgument, "the tensors must be float32, and of one shape");
    }
  }
  return op;
}

// Each output is a sum of the inputs, with its own row of weights.
Op Linear(const Handles& inputs, const Handles& outputs, const std::vector<Shape>& weights) {
  return Checked({inputs, outputs, [weights](const Tensors& tensors, uint8_t*) {
                    std::vector<std::vector<double>> terms;
                    for (size_t k = 0; k < weights[0].size(); ++k)
                      terms.push_back(tensors[k].Read());
                    for (size_t output = 0; output < weights.size(); ++output) {
                      std::vector<double> sums(terms[0].size());
                      for (size_t k = 0; k < terms.size(); ++k) {
                        for (size_t i = 0; i < sums.size(); ++i) {
                          sums[i] += weights[output][k] * terms[k][i];
                        }
                      }
                      tensors[terms.size() + output].Write(sums);
                    }
                  }});
}

void Multiply(const Tensors& tensors, uint8_t*) {
  std::vector<double> x = tensors[0].Read();
  std::ranges::transform(x, tensors[1].Read(), x.begin(), std::multiplies());
  tensors[2].Write(x);
}

void Reverse(const Tensors& tensors, uint8_t* workspace) {
  std::vector<uint8_t> bytes = tensors[0].ReadBytes();
  std::ranges::copy(bytes, workspace);
  for (size_t i = 0; i < bytes.size(); i += sizeof(float)) {
    std::memcpy(&bytes[i], workspace + bytes.size() - i - sizeof(float), sizeof(float));
  }
  tensors[1].WriteBytes(bytes);
}

}  // namespace

extern "C" int aclnnAddCustomGetWorkspaceSize(In x, In y, Out out, uint64_t* bytes,
                                              aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] { return Linear({x, y}, {out}, {{1, 1}}); });
}
KILN_SECOND_PHASE(aclnnAddCustom)

extern "C" int aclnnMulCustomGetWorkspaceSize(In x, In y, Out out, uint64_t* bytes,
                                              aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] { return Checked({{x, y}, {out}, Multiply}); });
}
KILN_SECOND_PHASE(aclnnMulCustom)

extern "C" int aclnnReverseCustomGetWorkspaceSize(In x, Out out, uint64_t* bytes,
                                                  aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    return Checked({{x}, {out}, Reverse, TensorOf(x).count() * sizeof(float)});
  });
}
KILN_SECOND_PHASE(aclnnReverseCustom)

extern "C" int aclnnNegateCustomGetWorkspaceSize(In x, Out out, uint64_t* bytes,
                                                 aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    Op op = Linear({x}, {out}, {{-1}});
    op.can_repeat = false;
    return op;
  });
}
KILN_SECOND_PHASE(aclnnNegateCustom)

extern "C" int aclnnSumDiffCustomGetWorkspaceSize(In x, In y, Out sum, Out difference,
                                                  uint64_t* bytes, aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor,
                 [&] { return Linear({x, y}, {sum, difference}, {{1, 1}, {1, -1}}); });
}
KILN_SECOND_PHASE(aclnnSumDiffCustom)

extern "C" int aclnnWeightedSumCustomGetWorkspaceSize(In x1, In x2, In x3, In x4, In x5, In x6,
                                                      In x7, In x8, In x9, In x10, In x11, Out out,
                                                      uint64_t* bytes, aclOpExecutor** executor) {
  return Prepare(__func__, bytes, executor, [&] {
    return Linear({x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11}, {out},
                  {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}});
  });
}
KILN_SECOND_PHASE(aclnnWeightedSumCustom)

}  // namespace kiln::ascend_sim
