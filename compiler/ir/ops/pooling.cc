// Pooling over one to three spatial axes. The primitives know only where the first window starts
// and how many follow; the composites work that out from each framework's way of padding.

#include "compiler/ir/ops/pooling.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/formulas.h"

namespace kiln::ops {
namespace {

// Checks what both primitives have, and spells out the attributes for each spatial axis.
absl::StatusOr<Type> PoolingType(Builder& b, Operands x, Attributes& attributes) {
  const std::string reduction = attributes.Text("reduction");
  const bool is_mean = reduction == "mean" || reduction == "padded_mean";
  if (!is_mean && reduction != "max" && reduction != "argmax") {
    return Invalid("reduction must be max, argmax, mean or padded_mean");
  }
  ABSL_ASSIGN_OR_RETURN(const DType dtype, SharedDType(x, is_mean ? kFloats : kReals));
  const Shape from = x[0].shape(), to = attributes.Dims("shape"), head = attributes.Dims("head");
  ABSL_ASSIGN_OR_RETURN(const int rank, SpatialRank(from));
  if (to.size() != from.size()) return Invalid("shape must have ", from.size(), " entries");
  if (head.size() != rank) return Invalid("head must have ", rank, " entries");
  ABSL_RETURN_IF_ERROR(CheckSameShape(b, {from[0], from[1]}, {to[0], to[1]}));
  for (const Dim& margin : head) b.RequireAtMost(0, margin);
  for (const std::string_view name : {"kernel_size", "strides", "dilation"}) {
    ABSL_ASSIGN_OR_RETURN(const Axes values, SpatialInts(attributes, name, rank));
    constexpr int64_t kLimit = 1 << 20;
    if (std::ranges::max(values) > kLimit) return Invalid(name, " is over the limit of ", kLimit);
    attributes.Set(name, IntsAttribute(values));
  }
  return Sized(b, reduction == "argmax" ? DType::kInt64 : dtype, to);
}

absl::StatusOr<Type> PoolGradType(Builder& b, Operands x, Attributes& attributes) {
  ABSL_RETURN_IF_ERROR(SharedDType(x, kFloats).status());
  const std::string& reduction = attributes.Text("reduction");
  if (reduction == "argmax") return Invalid("an argmax has no gradient");
  if (x.size() != (reduction == "max" ? 2 : 1)) {
    return Invalid("the gradient of a maximum takes the image, and that of a mean does not");
  }
  if (x.size() == 2)
    ABSL_RETURN_IF_ERROR(CheckSameShape(b, x[1].shape(), attributes.Dims("shape")));
  return PoolingType(b, x, attributes);
}

// A composite's image and attributes, in the terms of the primitives.
class Pooling {
 public:
  static absl::StatusOr<Pooling> Read(Value image, const Attributes& attributes) {
    ABSL_ASSIGN_OR_RETURN(const int rank, SpatialRank(image.shape()));
    ABSL_ASSIGN_OR_RETURN(const int channels, ChannelAxis(image, attributes));
    ABSL_ASSIGN_OR_RETURN(const Axes sizes, SpatialInts(attributes, "kernel_size", rank));
    ABSL_ASSIGN_OR_RETURN(const Axes strides, SpatialInts(attributes, "strides", rank));
    ABSL_ASSIGN_OR_RETURN(const Axes dilations, SpatialInts(attributes, "dilation", rank));
    ABSL_ASSIGN_OR_RETURN(const Shape padding, PadList(attributes, rank));
    Pooling pooling;
    pooling.channels_last_ = channels != 1;
    pooling.image_ = pooling.ChannelsFirst(image);
    pooling.geometry_ = {{"kernel_size", IntsAttribute(sizes)},
                         {"strides", IntsAttribute(strides)},
                         {"dilation", IntsAttribute(dilations)}};
    if (!pooling.image_.ok()) return image.builder->status();
    pooling.pooled_ = pooling.image_.shape();
    for (int i = 0; i < rank; ++i) {
      const PoolAxis along{2 + i, sizes[i], strides[i], dilations[i], pooling.pooled_[2 + i]};
      ABSL_RETURN_IF_ERROR(pooling.Place(along, padding[2 * i], padding[2 * i + 1], attributes));
    }
    return pooling;
  }

  Value image() const { return image_; }
  const Shape& pooled_shape() const { return pooled_; }

  Value ChannelsFirst(Value x) const { return channels_last_ ? MoveAxis(x, x.rank() - 1, 1) : x; }
  Value InGivenFormat(Value x) const { return channels_last_ ? MoveAxis(x, 1, x.rank() - 1) : x; }

  Value Pool(std::string reduction) const {
    return Add(Op::kPool, {image_}, std::move(reduction), pooled_);
  }
  Value Gradient(Operands x, std::string reduction) const {
    return Add(Op::kPoolGrad, x, std::move(reduction), image_.shape());
  }

  // A tensor with one element for each window, from the given format.
  absl::StatusOr<Value> PerWindow(Value x) const {
    const Value moved = x.rank() == image_.rank() ? ChannelsFirst(x) : x;
    ABSL_RETURN_IF_ERROR(CheckSameShape(*x.builder, moved.shape(), pooled_));
    return moved;
  }

  // Turns means over whole windows into means over the image and its stated padding, which a last
  // window may overhang in ceil mode.
  Value WithoutOverhang(Value means) const {
    Value scaled = means;
    for (const auto& [along, padded_length] : overhangs_) {
      if (!scaled.ok()) break;
      const Value place = Positions(*means.builder, pooled_, along.axis);
      const Value room = Count(place, padded_length) - place * Count(place, along.stride);
      const Value cells =
          Minimum((room - 1) / Count(place, along.dilation) + 1, Count(place, along.size));
      scaled = Wide(scaled);
      scaled = scaled * (static_cast<double>(along.size) / Cast(cells, scaled.dtype()));
    }
    return Cast(scaled, means.dtype());
  }

 private:
  static Value MoveAxis(Value x, int from, int to) {
    if (!x.ok()) return x;
    Axes perm = AxisRange(0, x.rank());
    perm.erase(perm.begin() + from);
    perm.insert(perm.begin() + to, from);
    return x.builder->Add(Op::kTranspose, {x}, {{"perm", IntsAttribute(perm)}});
  }

  absl::Status Place(PoolAxis along, Dim head, Dim tail, const Attributes& attributes) {
    Builder& b = *image_.builder;
    const std::string mode = absl::AsciiStrToUpper(attributes.Text("pad_mode"));
    if (mode == "SAME" || mode == "SAME_LOWER") {
      along.count = CeilDiv(along.length, along.stride);
      const Dim padding = Max(along.tail(), 0);
      along.head = FloorDiv(padding + (mode == "SAME" ? 0 : 1), 2);
    } else if (mode == "VALID" || mode == "PAD") {
      b.RequireAtMost(0, tail);
      along.head = head;
      const Dim padded_length = head + along.length + tail, slack = padded_length - along.extent();
      along.count = FloorDiv(slack, along.stride) + 1;
      if (attributes.Bool("ceil_mode")) {
        // The last window must start before the image ends.
        along.count = Min(FloorDiv(slack + along.stride - 1, along.stride) + 1,
                          CeilDiv(head + along.length, along.stride));
        if (!(tail - along.tail()).IsProvablyNonNegative()) {
          overhangs_.emplace_back(along, padded_length);
        }
      }
    } else {
      return Invalid("pad_mode must be VALID, PAD, SAME or SAME_LOWER");
    }
    if ((0 - along.count).IsProvablyNonNegative()) {
      return Invalid("the window does not fit ", ToString(image_.shape()));
    }
    head_.push_back(along.head);
    pooled_[along.axis] = along.count;
    return absl::OkStatus();
  }

  Value Add(Op op, Operands x, std::string reduction, Shape shape) const {
    Attributes attributes = geometry_;
    attributes.Set("head", head_);
    attributes.Set("reduction", std::move(reduction));
    attributes.Set("shape", std::move(shape));
    return image_.builder->Add(op, x, std::move(attributes));
  }

  bool channels_last_ = false;
  Value image_;
  Attributes geometry_;
  Shape head_, pooled_;
  std::vector<std::pair<PoolAxis, Dim>> overhangs_;
};

absl::StatusOr<Value> MaxPool(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(x[0], attributes));
  return pooling.InGivenFormat(pooling.Pool("max"));
}

// Positions over an image's spatial axes, renumbered so that the first axis runs fastest.
Value ColumnMajor(Value positions, const Shape& image) {
  Value renumbered = Term(0.0).Beside(positions);
  for (size_t axis = image.size() - 1; axis >= 2; --axis) {
    const Value size = Count(positions, image[axis]);
    renumbered = renumbered * size + Apply(Op::kMod, positions, size);
    positions = positions / size;
  }
  return renumbered;
}

absl::StatusOr<Value> MaxPoolWithArgmax(Builder& b, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(x[0], attributes));
  const Shape image = pooling.image().shape();
  Value positions = pooling.Pool("argmax");
  if (attributes.Bool("column_major")) positions = ColumnMajor(positions, image);
  if (attributes.Bool("whole_tensor")) {
    const Value plane =
        Positions(b, image, 0) * Count(positions, image[1]) + Positions(b, image, 1);
    const Dim cells = ElementsAlong(pooling.image(), AxisRange(2, image.size()));
    positions = positions + plane * Count(positions, cells);
  }
  return Tuple({pooling.InGivenFormat(pooling.Pool("max")), pooling.InGivenFormat(positions)});
}

absl::StatusOr<Value> AvgPool(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(x[0], attributes));
  return pooling.InGivenFormat(attributes.Bool("count_include_pad")
                                   ? pooling.WithoutOverhang(pooling.Pool("padded_mean"))
                                   : pooling.Pool("mean"));
}

absl::StatusOr<Value> MaxPoolGrad(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(x[0], attributes));
  ABSL_ASSIGN_OR_RETURN(const Value dy, pooling.PerWindow(x[2]));
  return pooling.InGivenFormat(pooling.Gradient({dy, pooling.image()}, "max"));
}

absl::StatusOr<Value> AvgPoolGrad(Builder&, Operands x, const Attributes& attributes) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(x[0], attributes));
  ABSL_ASSIGN_OR_RETURN(const Value dy, pooling.PerWindow(x[2]));
  return pooling.InGivenFormat(attributes.Bool("count_include_pad")
                                   ? pooling.Gradient({pooling.WithoutOverhang(dy)}, "padded_mean")
                                   : pooling.Gradient({dy}, "mean"));
}

absl::StatusOr<Value> MaxPoolGradWithArgmax(Builder& b, Operands x, const Attributes&) {
  const Shape image = x[0].shape();
  ABSL_RETURN_IF_ERROR(SpatialRank(image).status());
  const Shape planes = {image[0], image[1], ElementsAlong(x[0], AxisRange(2, image.size()))};
  return Reshape(
      b.Add("ScatterAdd", {Filled(x[1], planes, 0), x[2], x[1]}, {{"axis", 2}, {"batch_dims", 2}}),
      image);
}

// A composite's attributes. Recent MindSpore passes the first two after the tensors.
std::vector<AttributeDef> Options(int tensors, std::vector<AttributeDef> more = {}) {
  more.insert(more.begin(), {{"kernel_size", kInts, Shape{1}, tensors},
                             {"strides", kInts, Shape{1}, tensors + 1},
                             {"pad_mode", kText, "VALID"},
                             {"format", kText, "NCHW"},
                             {"pad_list", kDims, Shape{0}},
                             {"dilation", kInts, Shape{1}},
                             {"ceil_mode", kBool, false}});
  return more;
}

}  // namespace

PoolWindow WindowOf(const Node& pooling, const Shape& operand) {
  const Shape& image = pooling.op == Op::kPool ? operand : pooling.shape();
  const Shape& pooled = pooling.op == Op::kPool ? pooling.shape() : operand;
  PoolWindow window;
  for (int axis = 2; axis < std::ssize(image); ++axis) {
    const auto entry = [&](std::string_view name) {
      return pooling.attributes.Dims(name)[axis - 2];
    };
    window.push_back({axis, entry("kernel_size").constant(), entry("strides").constant(),
                      entry("dilation").constant(), image[axis], entry("head"), pooled[axis]});
  }
  return window;
}

std::vector<OpDef> PoolingOps() {
  using enum FusionClass;
  const std::vector<AttributeDef> window = {
      {"shape", kDims}, {"reduction", kText},         {"kernel_size", kInts},
      {"head", kDims},  {"strides", kInts, Shape{1}}, {"dilation", kInts, Shape{1}}};
  const AttributeDef count_padding = {"count_include_pad", kBool, false};
  return {
      Primitive("Pool", Op::kPool, 1, kLibrary, PoolingType, window),
      Primitive("PoolGrad", Op::kPoolGrad, {1, 2}, kLibrary, PoolGradType, window),
      Composite("MaxPool", 1, kLibrary, MaxPool, Options(1)),
      Composite("AvgPool", 1, kLibrary, AvgPool, Options(1, {count_padding})),
      Composite("MaxPoolWithArgmax", 1, kLibrary, MaxPoolWithArgmax,
                Options(1, {{"whole_tensor", kBool, false}, {"column_major", kBool, false}})),
      Composite("MaxPoolGrad", 3, kLibrary, MaxPoolGrad, Options(3)),
      Composite("AvgPoolGrad", 3, kLibrary, AvgPoolGrad, Options(3, {count_padding})),
      Composite("MaxPoolGradWithArgmax", 3, kMovement, MaxPoolGradWithArgmax),
  };
}

}  // namespace kiln::ops
