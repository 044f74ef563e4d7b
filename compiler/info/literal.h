// Constants, as kernel-info files spell them.

#ifndef KILN_COMPILER_INFO_LITERAL_H_
#define KILN_COMPILER_INFO_LITERAL_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/info/dump.h"
#include "tensor/tensor.h"

namespace kiln::info {

// The elements that `desc` lists. A bare value stands for one element, which the caller broadcasts.
absl::StatusOr<Tensor> ReadLiteral(const TensorDesc& desc);

// Appends the shortest text that reads back exactly, laid out as MindSpore's JSON library does.
void AppendReal(double value, std::string& out);

// Appends the JSON of a constant's `value`.
void AppendValue(const Tensor& literal, std::string& out);

// True if `value` loses something, such as a NaN's payload, so that `bits` must be written too.
bool NeedsBits(const Tensor& literal);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_LITERAL_H_
