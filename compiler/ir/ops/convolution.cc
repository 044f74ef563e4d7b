// Convolutions over one to three spatial axes, and their gradients.

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

// Spells out the attributes for each spatial axis.
absl::Status NormalizeGeometry(const Shape& image, const Shape& filter, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const int rank, SpatialRank(image));
  if (filter.size() != image.size()) return Invalid("the filter must have rank ", image.size());
  for (const std::string_view name : {"stride", "dilation"}) {
    ABSL_ASSIGN_OR_RETURN(const Axes values, SpatialInts(attributes, name, rank));
    attributes.Set(name, IntsAttribute(values));
  }
  ABSL_ASSIGN_OR_RETURN(Shape padding, PadList(attributes, rank));
  attributes.Set("pad_list", std::move(padding));
  return absl::OkStatus();
}

absl::StatusOr<Shape> ConvolvedShape(Builder& b, const Shape& image, const Shape& filter,
                                     Attributes& attributes) {
  ABSL_RETURN_IF_ERROR(NormalizeGeometry(image, filter, attributes));
  const Shape& pad = attributes.Dims("pad_list");
  if (!std::ranges::all_of(pad, &Dim::IsProvablyNonNegative)) {
    return Invalid("pad_list must not be negative");
  }
  const int64_t group = attributes.Int("group");
  if (group < 1 || NeverEqual(image[1], filter[1] * group) ||
      NeverEqual(filter[0], FloorDiv(filter[0], group) * group)) {
    return Invalid("the channels of ", ToString(image), " and ", ToString(filter), " do not make ",
                   group, " groups");
  }
  b.RequireEqual(image[1], filter[1] * group);
  b.RequireEqual(filter[0], FloorDiv(filter[0], group) * group);
  Shape shape = {image[0], filter[0]};
  for (size_t i = 0; i + 2 < image.size(); ++i) {
    const Dim window = (filter[2 + i] - 1) * attributes.Dims("dilation")[i] + 1;
    const Dim padded = image[2 + i] + pad[2 * i] + pad[2 * i + 1];
    if (filter[2 + i] == 0 || (window - padded - 1).IsProvablyNonNegative()) {
      return Invalid("filter ", ToString(filter), " does not fit image ", ToString(image));
    }
    b.RequireAtMost(window, padded);
    shape.push_back(FloorDiv(padded - window, attributes.Dims("stride")[i]) + 1);
  }
  return shape;
}

absl::StatusOr<Type> ConvolutionType(Builder& b, Operands x, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kFloats));
  ABSL_ASSIGN_OR_RETURN(Shape shape, ConvolvedShape(b, x[0].shape(), x[1].shape(), attributes));
  return Type::Of({dtype, std::move(shape)});
}

template <bool kOfFilter>
absl::StatusOr<Type> GradientType(Builder& b, Operands x, Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, kFloats));
  const Shape shape = attributes.Dims("shape"), other = x[1].shape();
  ABSL_ASSIGN_OR_RETURN(
      const Shape convolved,
      ConvolvedShape(b, kOfFilter ? other : shape, kOfFilter ? shape : other, attributes));
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[0].shape(), convolved));
  return Sized(b, dtype, shape);
}

// The gradient of a convolution's input, and zeros for margins that no window of it would reach.
absl::StatusOr<Value> ConvTranspose(Builder& b, Operands x, const Attributes& given) {
  const Shape image = x[0].shape(), filter = x[1].shape();
  Attributes attributes = given;
  ABSL_RETURN_IF_ERROR(NormalizeGeometry(image, filter, attributes));
  const size_t rank = image.size() - 2;
  Shape extra = given.Dims("output_padding"), pad = attributes.Dims("pad_list");
  if (extra.size() == 1) extra = Shape(rank, extra[0]);
  if (extra.size() != rank) return Invalid("output_padding must have ", rank, " entries");

  Shape shape = {image[0], filter[1] * given.Int("group")}, head(2), tail(2);
  for (size_t i = 0; i < rank; ++i) {
    const Dim& stride = attributes.Dims("stride")[i];
    const Dim before = pad[2 * i], after = pad[2 * i + 1] - extra[i];
    pad[2 * i] = Max(before, 0);
    pad[2 * i + 1] = Max(after, 0);
    // A convolution's image may end with less than a stride that it never reads.
    const Dim unread = Min(pad[2 * i + 1] - after, stride - 1);
    const Dim reach =
        (image[2 + i] - 1) * stride + (filter[2 + i] - 1) * attributes.Dims("dilation")[i] + 1;
    shape.push_back(reach - pad[2 * i] - pad[2 * i + 1] + unread);
    head.push_back(pad[2 * i] - before);
    tail.push_back(pad[2 * i + 1] - after - unread);
  }
  attributes.Erase("output_padding");
  attributes.Set("pad_list", pad);
  attributes.Set("shape", shape);
  const Value spread = b.Add(Op::kConv2DBackpropInput, x, attributes);
  return b.Add("Pad", {spread}, {{"head", head}, {"tail", tail}});
}

}  // namespace

std::vector<OpDef> ConvolutionOps() {
  using enum FusionClass;
  const std::vector<AttributeDef> geometry = {{"stride", kInts, Shape{1}},
                                              {"dilation", kInts, Shape{1}},
                                              {"pad_list", kInts, Shape{0}},
                                              {"group", kInt, 1}};
  std::vector<AttributeDef> gradient = geometry, transposed = geometry;
  gradient.push_back({"shape", kDims, kRequired, 2});
  transposed.push_back({"output_padding", kInts, Shape{0}});
  return {
      Primitive("Conv2D", Op::kConv2D, 2, kLibrary, ConvolutionType, geometry, {"Conv"}),
      Primitive("Conv2DBackpropInput", Op::kConv2DBackpropInput, 2, kLibrary, GradientType<false>,
                gradient),
      Primitive("Conv2DBackpropFilter", Op::kConv2DBackpropFilter, 2, kLibrary, GradientType<true>,
                gradient),
      Composite("ConvTranspose", 2, kLibrary, ConvTranspose, transposed),
  };
}

}  // namespace kiln::ops
