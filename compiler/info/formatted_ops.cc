// Ops whose operands may be in a device format. The op table knows logical layouts only, so these
// convert on the way in and out.

#include <algorithm>
#include <span>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/op_call.h"
#include "compiler/ir/ops/device_format.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::info {
namespace {

constexpr std::string_view kFractal = "FRACTAL_NZ";

Value Convert(Value x, std::string_view from, std::string_view to) {
  if (from == to) return x;
  return x.builder->Add("TransData", {x},
                        {{"src_format", std::string(from)}, {"dst_format", std::string(to)}});
}

bool IsFractal(const TensorDesc& tensor) {
  return tensor.format == kFractal && tensor.shape.size() >= 4;
}

// [.., H, W] becomes [.., W1, H1, 16, C0] like `fractal`, but a dimension of 1 stays 1 throughout.
Value ToFractalOperand(Value x, const Shape& fractal) {
  Shape matrix = x.shape();
  if (matrix.size() < 2) matrix.insert(matrix.begin(), 1);
  const int batch = static_cast<int>(matrix.size()) - 2;
  const auto blocks = fractal.end() - 4;
  const Shape rows = matrix[batch] == 1 ? Shape{1, 1} : Shape{blocks[1], blocks[2]};
  const Shape columns = matrix[batch + 1] == 1 ? Shape{1, 1} : Shape{blocks[0], blocks[3]};
  x = PadWithZeros(Reshape(x, matrix), batch, ElementCount(rows));
  x = PadWithZeros(x, batch + 1, ElementCount(columns));
  if (matrix[batch] != 1 && matrix[batch + 1] != 1) return Convert(x, "ND", kFractal);
  matrix.resize(batch);
  matrix.insert(matrix.end(), {columns[0], rows[0], rows[1], columns[1]});
  return Reshape(x, matrix);
}

// An operand is widened first, so that the product is not rounded to the narrower type.
Value Widen(Value x, DType result) {
  return ByteSize(result) > ByteSize(x.dtype()) ? Cast(x, result) : x;
}

Value AddBias(Value x, Value bias, int axis) {
  if (!x.ok() || bias.rank() != 1) return x + Cast(bias, x.dtype());
  Shape shape(x.rank() - axis, 1);
  shape[0] = bias.shape()[0];
  return x + Reshape(Cast(bias, x.dtype()), shape);
}

// The libraries multiply only floats, so integers go through the composite that takes any number.
absl::StatusOr<Value> Multiply(const OpCall& call, Value left, Value right) {
  if (IsFloat(left.dtype())) return call.Add(Op::kMatMul, {left, right});
  const auto factor = [&](Value x, std::string_view transpose) {
    return call.Option(transpose).integer() != 0 ? ops::SwapWithLast(x, std::max(x.rank() - 2, 0))
                                                 : x;
  };
  return call.b.Add("MatMulExt", {factor(left, "transpose_a"), factor(right, "transpose_b")});
}

// MindSpore lists a stride or dilation as 1, 2 or 4 numbers, of which the last are (H, W).
std::vector<int64_t> Pair(std::vector<int64_t> values) {
  if (values.empty()) return {1, 1};
  return {values[values.size() - std::min<size_t>(values.size(), 2)], values.back()};
}

// [O1, I1, H, W, i, o] becomes OIHW.
Value UnblockFilter(Value filter) {
  const Shape s = filter.shape();
  filter = filter.builder->Add(Op::kTranspose, {filter}, {{"perm", Shape{0, 5, 1, 4, 2, 3}}});
  return Reshape(filter, {s[0] * s[5], s[1] * s[4], s[2], s[3]});
}

// Top, bottom, left, right; an odd cell goes last.
Shape SamePadding(const Shape& input, const Shape& filter, const Attributes& attributes) {
  Shape padding;
  for (int i = 0; i < 2; ++i) {
    const Dim& stride = attributes.Dims("stride")[i];
    const Dim window = (filter[2 + i] - 1) * attributes.Dims("dilation")[i] + 1;
    const Dim total = Max((CeilDiv(input[2 + i], stride) - 1) * stride + window - input[2 + i], 0);
    padding.insert(padding.end(), {FloorDiv(total, 2), CeilDiv(total, 2)});
  }
  return padding;
}

// The format of a convolution's input or result, which has that shape.
std::string ConvolutionFormat(const OpCall& call, const Shape& shape) {
  if (shape.size() == 5) return absl::StrCat("NCHW", shape.back(), "c");
  const bool is_nhwc = call.descs[0]->format == "NHWC" || call.Option("format").text() == "NHWC";
  return is_nhwc ? "NHWC" : "NCHW";
}

}  // namespace

absl::Status AlignWithFractal(OpCall& call) {
  const auto found =
      std::ranges::find_if(call.descs, [](const TensorDesc* desc) { return IsFractal(*desc); });
  if (found == call.descs.end()) return absl::OkStatus();
  Shape fractal = call.x[found - call.descs.begin()].shape();
  if (call.result().shape.size() == fractal.size()) {
    const Shape declared = call.declared_shape();
    if (std::ranges::count(declared, kUnknownDim) == 0) fractal = declared;
  }
  for (size_t i = 0; i < call.x.size(); ++i) {
    Value& x = call.x[i];
    const bool is_logical = !IsFractal(*call.descs[i]) && x.rank() + 2 <= fractal.size();
    if (is_logical && x.node().type.tensor.elements() != 1) x = ToFractalOperand(x, fractal);
  }
  return call.b.status();
}

absl::StatusOr<Value> ReadMatMul(OpCall& call) {
  Value factors[2];
  for (int i = 0; i < 2; ++i) {
    const std::string_view format = call.Option(i == 0 ? "left_format" : "right_format").text();
    const bool is_fractal =
        IsFractal(*call.descs[i]) || (format == kFractal && call.x[i].rank() > 3);
    factors[i] =
        Widen(is_fractal ? Convert(call.x[i], kFractal, "ND") : call.x[i], call.result().dtype);
  }
  ABSL_ASSIGN_OR_RETURN(Value product, Multiply(call, factors[0], factors[1]));
  ABSL_RETURN_IF_ERROR(call.b.status());
  const bool is_fractal = IsFractal(call.result());
  if (call.x.size() == 3) {
    Value bias = call.x[2];
    if (is_fractal && bias.rank() == 1) bias = PadWithZeros(bias, 0, product.shape().back());
    product = AddBias(product, bias, product.rank() - 1);
  }
  product = Cast(product, call.result().dtype);
  if (is_fractal) return Convert(product, "ND", kFractal);
  // Fractal operands were padded, and a plain result is not.
  const bool is_padded = IsFractal(*call.descs[0]) || IsFractal(*call.descs[1]);
  return is_padded ? Crop(product, call.declared_shape()) : product;
}

absl::StatusOr<Value> ReadConv2D(OpCall& call) {
  // Only Kiln's own kernels have one or three spatial axes, and those have no other format.
  const size_t rank = call.x[0].rank();
  const std::vector<int64_t> stride = call.Ints("stride"), dilation = call.Ints("dilation");
  if ((rank == 3 || rank == 5) && call.x[1].rank() == rank && stride.size() == rank &&
      dilation.size() == rank) {
    return call.Add(Op::kConv2D, call.x,
                    {{"stride", IntsAttribute(std::span(stride).subspan(2))},
                     {"dilation", IntsAttribute(std::span(dilation).subspan(2))}});
  }
  const std::string format = ConvolutionFormat(call, call.x[0].shape());
  const Value input = Widen(Convert(call.x[0], format, "NCHW"), call.result().dtype);
  Value filter = call.x[1];
  filter = filter.rank() == 6 ? UnblockFilter(filter) : Convert(filter, format, "NCHW");
  filter = Widen(filter, call.result().dtype);
  ABSL_RETURN_IF_ERROR(call.b.status());
  if (input.rank() != 4 || filter.rank() != 4) {
    return absl::InvalidArgumentError("its input and its filter must have rank 4");
  }
  // Depthwise convolutions do not always state their groups.
  const Dim groups = FloorDiv(input.shape()[1], filter.shape()[1]);
  Attributes attributes = {{"stride", IntsAttribute(Pair(call.Ints("stride")))},
                           {"dilation", IntsAttribute(Pair(call.Ints("dilation")))}};
  if (groups.is_constant() && groups != 0) attributes.Set("group", groups.constant());
  if (call.Option("pad_list").is_null() &&
      absl::EqualsIgnoreCase(call.Option("pad_mode").text(), "same")) {
    attributes.Set("pad_list", SamePadding(input.shape(), filter.shape(), attributes));
  }
  ABSL_ASSIGN_OR_RETURN(Value result, call.Add(Op::kConv2D, {input, filter}, attributes));
  if (call.x.size() == 3) result = AddBias(result, call.x[2], 1);
  return Convert(Cast(result, call.result().dtype), "NCHW",
                 ConvolutionFormat(call, call.declared_shape()));
}

// The image is NHWC, or has its channels in blocks. Any padding is an op of its own.
absl::StatusOr<Value> ReadPool2D(OpCall& call) {
  const Shape given = call.x[0].shape();
  const std::string_view type = call.Option("pool_type").text();
  if ((given.size() != 4 && given.size() != 5) || (type != "max" && type != "avg")) {
    return absl::InvalidArgumentError(
        "it needs an image of rank 4 or 5, and a pool_type of max or avg");
  }
  if (call.Option("global").integer() != 0) {
    return call.b.Add(type == "max" ? "ReduceMax" : "ReduceMean", {call.x[0]},
                      {{"axis", Shape{-3, -2}}, {"keep_dims", true}});
  }
  // A block of channels is pooled as an image of its own.
  Shape image(given.end() - 3, given.end());
  image.insert(image.begin(), ElementCount(std::span(given).first(given.size() - 3)));
  Attributes attributes = {{"format", "NHWC"},
                           {"ceil_mode", call.Option("round_mode").integer() != 0}};
  for (const std::string_view name : {"kernel_size", "strides"}) {
    attributes.Set(name, IntsAttribute(Pair(call.Ints(name))));
  }
  const Value pooled =
      call.b.Add(type == "max" ? "MaxPool" : "AvgPool", {Reshape(call.x[0], image)}, attributes);
  ABSL_RETURN_IF_ERROR(call.b.status());
  Shape result = given;
  for (const int i : {1, 2}) result[given.size() - 4 + i] = pooled.shape()[i];
  return Reshape(pooled, result);
}

absl::StatusOr<Value> ReadTransData(OpCall& call) {
  const auto format = [&](std::string_view option, const TensorDesc& tensor) {
    return std::string(call.Option(option).is_null() ? tensor.format : call.Option(option).text());
  };
  const std::string source = format("src_format", *call.descs[0]);
  const std::string target = format("dst_format", call.result());
  Shape logical;
  if (IsPaddedFormat(source) && !IsPaddedFormat(target)) {
    ABSL_ASSIGN_OR_RETURN(logical, LogicalShape(call.declared_shape(), target));
    if (std::ranges::count(logical, kUnknownDim) != 0) logical.clear();
  }
  return call.Add(*call.def, call.x,
                  {{"src_format", source}, {"dst_format", target}, {"shape", logical}});
}

}  // namespace kiln::info
