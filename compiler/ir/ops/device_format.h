// The layouts that Ascend and oneDNN-style kernels keep tensors in, by MindSpore's names.
//
// A tensor's logical shape lists its dimensions as NCHW, or NCDHW for the 3-D formats; a shorter
// one starts at C. Its device shape is that of the dense array that holds it in a given format.

#ifndef KILN_COMPILER_IR_OPS_DEVICE_FORMAT_H_
#define KILN_COMPILER_IR_OPS_DEVICE_FORMAT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "tensor/tensor_type.h"

namespace kiln {

// DefaultFormat, ND, NCHW and NCDHW, whose device shape is the logical one.
bool IsPlainFormat(std::string_view format);
// Formats that pad dimensions to whole blocks, so that the device shape hides the logical one.
bool IsPaddedFormat(std::string_view format);

// As in MindSpore, NCHW<n>c is reached from an NHWC shape, and rounds the channels down. `groups`
// matters to FRACTAL_Z alone. `reshape_type`, such as "NC", names the dimensions of a short shape.
absl::StatusOr<Shape> DeviceShape(const TensorType& logical, std::string_view format,
                                  int64_t groups = 1, std::string_view reshape_type = "");

// The largest logical shape that has this device shape. The FRACTAL_Z formats do not tell.
absl::StatusOr<Shape> LogicalShape(const Shape& device, std::string_view format);

// Appends zeros along `axis` until it has that size.
Value PadWithZeros(Value x, int axis, const Dim& size);
// The leading corner of `x` that has this shape.
Value Crop(Value x, const Shape& shape);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_OPS_DEVICE_FORMAT_H_
