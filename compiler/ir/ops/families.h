#ifndef KILN_COMPILER_IR_OPS_FAMILIES_H_
#define KILN_COMPILER_IR_OPS_FAMILIES_H_

// The op table's parts, one for each file of this folder. op_table.cc joins them.

#include <vector>

#include "compiler/ir/op_table.h"

namespace kiln::ops {

// Primitives.
std::vector<OpDef> ElementwisePrimitives();
std::vector<OpDef> ShapePrimitives();
std::vector<OpDef> StructurePrimitives();

// Primitives, and the composites over them.
std::vector<OpDef> ConvolutionOps();
std::vector<OpDef> PoolingOps();

// Composites.
std::vector<OpDef> MathOps();
std::vector<OpDef> ActivationOps();
std::vector<OpDef> ReshapingOps();
std::vector<OpDef> IndexingOps();
std::vector<OpDef> ReductionOps();
std::vector<OpDef> NormalizationOps();
std::vector<OpDef> PositionOps();
std::vector<OpDef> ProductOps();
std::vector<OpDef> OptimizerOps();
std::vector<OpDef> GradientOps();
std::vector<OpDef> LossOps();
std::vector<OpDef> FallbackOps();
std::vector<OpDef> DeviceFormatOps();

}  // namespace kiln::ops

#endif  // KILN_COMPILER_IR_OPS_FAMILIES_H_
