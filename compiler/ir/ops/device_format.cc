// Every format is one recipe: pad dimensions to whole blocks, split each into (blocks, block),
// permute, and merge leading dimensions. Two formats also place their data on a diagonal.

#include "compiler/ir/ops/device_format.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/rules.h"

namespace kiln {
namespace {

using ops::Invalid;

constexpr int64_t kRowBlock = 16;
constexpr int64_t kMaxBlockedChannels = int64_t{1} << 30;

struct Format {
  std::string_view name;
  // A letter for each logical dimension. FRACTAL_NZ and plain formats allow others in front.
  std::string_view axes;
  // The device's dimensions. A lower-case letter is the position within a block of that axis.
  std::string_view order;
  // How many leading dimensions become one.
  int merged = 1;
  // NCHW<n>c's n. Other formats choose by element type.
  int64_t channel_block = 0;

  bool has_batch() const { return axes.size() < 4; }
};

constexpr Format kPlain = {"ND", "", ""};
constexpr Format kGroupedFractalZ = {"FRACTAL_Z", "GNCHW", "GCHWNnc", 4};
constexpr Format kFormats[] = {
    kPlain,
    {"DefaultFormat", "", ""},
    {"NCHW", "", ""},
    {"NCDHW", "", ""},
    {"NHWC", "NCHW", "NHWC"},
    {"HWCN", "NCHW", "HWCN"},
    {"NDHWC", "NCDHW", "NDHWC"},
    {"DHWCN", "NCDHW", "DHWCN"},
    {"DHWNC", "NCDHW", "DHWNC"},
    {"NC1HWC0", "NCHW", "NCHWc"},
    {"NDC1HWC0", "NCDHW", "NDCHWc"},
    {"C1HWNCoC0", "NCHW", "CHWNc"},
    {"FRACTAL_NZ", "NC", "CNnc"},
    {"FRACTAL_Z", "NCHW", "CHWNnc", 3},
    {"FRACTAL_Z_3D", "NCDHW", "DCHWNnc", 4},
};

absl::StatusOr<Format> FindFormat(std::string_view name) {
  if (name == "FracZ") name = "FRACTAL_Z";
  for (const Format& format : kFormats) {
    if (absl::EqualsIgnoreCase(format.name, name)) return format;
  }
  std::string_view digits = name;
  int32_t block = 0;
  if (absl::ConsumePrefix(&digits, "NCHW") && absl::ConsumeSuffix(&digits, "c") &&
      absl::SimpleAtoi(digits, &block) && block >= 0) {
    return Format{"NCHW<n>c", "NCHW", "NCHWc", 1, std::max(block, 1)};
  }
  return Invalid("unknown format '", name, "'");
}

Value Transpose(Value x, const std::vector<int64_t>& perm) {
  if (std::ranges::is_sorted(perm)) return x;
  return x.builder->Add(Op::kTranspose, {x}, {{"perm", IntsAttribute(perm)}});
}

// The permutation that turns dimensions named `from` into those named `to`, after `batch` others.
std::vector<int64_t> Permutation(int batch, std::string_view from, std::string_view to) {
  std::vector<int64_t> perm(batch);
  std::iota(perm.begin(), perm.end(), 0);
  for (char letter : to) perm.push_back(batch + static_cast<int64_t>(from.find(letter)));
  return perm;
}

// Broadcasts `x` to `shape`, with zeros wherever the positions along `row` and `column` differ.
Value OnDiagonal(Value x, const Shape& shape, int64_t row, int64_t column) {
  Builder& b = *x.builder;
  const auto position = [&](int64_t axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    return b.Add(Op::kIota, {}, {{"shape", line}, {"axis", axis}});
  };
  return b.Add(Op::kSelect,
               {b.Add(Op::kEqual, {position(row), position(column)}), x, b.Scalar(x.dtype(), 0)});
}

// Dimension `axis` holds a square matrix of that side, row after row.
Value TakeDiagonal(Value x, int axis, int64_t side) {
  if (!x.ok()) return x;
  Shape size = x.shape();
  std::vector<Dim> step(size.size(), 1);
  size[axis] = side;
  step[axis] = side + 1;
  return x.builder->Add(Op::kSlice, {x},
                        {{"begin", Shape(size.size(), 0)}, {"size", size}, {"step", step}});
}

// One format applied to one logical shape.
class Layout {
 public:
  static absl::StatusOr<Layout> Make(const TensorType& logical, Format format, int64_t groups,
                                     std::string_view reshape_type = "") {
    Layout layout;
    layout.logical_ = logical.shape;
    layout.channel_block_ = ByteSize(logical.dtype) == 1 && IsInteger(logical.dtype) ? 32 : 16;
    if (format.channel_block != 0) layout.channel_block_ = format.channel_block;
    layout.format_ = layout.IsLeftAlone(format) ? kPlain : format;
    ABSL_RETURN_IF_ERROR(layout.CompleteShape(reshape_type));
    if (format.name == "FRACTAL_Z" && groups != 1) ABSL_RETURN_IF_ERROR(layout.Group(groups));
    return layout;
  }

  Shape DeviceShape() const {
    Shape shape = Dims(format_.order);
    if (format_.merged > 1) {
      shape[format_.merged - 1] = ElementCount(std::span(shape).first(format_.merged));
      shape.erase(shape.begin(), shape.begin() + format_.merged - 1);
    }
    if (is_diagonal()) shape.push_back(channel_block_);
    return shape;
  }

  absl::Status CheckHoldsAllData() const {
    if (format_.channel_block != 0 && !full_[1].ExactQuotient(channel_block_)) {
      return Invalid(full_[1], " channels do not divide into blocks of ", channel_block_);
    }
    if (is_grouped() && Size('N').constant() * kRowBlock < full_[1].constant()) {
      return Invalid("the grouped FRACTAL_Z shape is too small for this 8-bit filter");
    }
    return absl::OkStatus();
  }

  Value ToDevice(Value x) const {
    if (format_.axes.empty()) return x;
    x = is_grouped() ? SpreadGroups(x) : Reshape(x, full_);
    const Shape padded = PaddedShape();
    for (int axis = 0; axis < padded.size(); ++axis) x = PadWithZeros(x, axis, padded[axis]);
    const std::string split = SplitAxes();
    x = Transpose(Reshape(x, Dims(split)), Permutation(batch(), split, format_.order));
    if (!is_diagonal()) return Reshape(x, DeviceShape());
    Shape column = DeviceShape();
    column.back() = 1;
    return OnDiagonal(Reshape(x, column), DeviceShape(), 4, 5);
  }

  Value FromDevice(Value x) const {
    if (format_.axes.empty()) return x;
    if (is_diagonal()) {
      Shape flat = Dims(format_.order);
      flat.back() = channel_block_ * channel_block_;
      x = TakeDiagonal(Reshape(x, flat), 4, channel_block_);
    }
    x = Reshape(x, Dims(format_.order));
    x = Transpose(x, Permutation(batch(), format_.order, SplitAxes()));
    x = Crop(Reshape(x, PaddedShape()), full_);
    return Reshape(is_grouped() ? CollectGroups(x) : x, logical_);
  }

 private:
  int batch() const { return static_cast<int>(full_.size() - format_.axes.size()); }
  bool is_diagonal() const { return format_.name == "C1HWNCoC0"; }
  bool is_grouped() const { return groups_ > 1; }
  bool IsBlocked(char axis) const {
    return absl::StrContains(format_.order, absl::ascii_tolower(axis));
  }

  bool IsLeftAlone(const Format& format) const {
    if (format.name == "NDC1HWC0") return logical_.size() == 6;
    if (format.name != "FRACTAL_NZ" || logical_.size() > 1) return false;
    const Dim length = ElementCount(logical_);
    return length == 1 || length.ExactQuotient(channel_block_).has_value();
  }

  absl::Status CompleteShape(std::string_view reshape_type) {
    const std::string_view axes = format_.axes;
    full_ = logical_;
    if (logical_.size() == axes.size()) return absl::OkStatus();
    if (format_.has_batch()) {
      if (full_.size() < axes.size()) full_.insert(full_.begin(), 1);
      return absl::OkStatus();
    }
    if (logical_.size() > axes.size()) {
      return Invalid("format ", format_.name, " takes at most ", axes.size(), " dimensions, not ",
                     ToString(logical_));
    }
    if (reshape_type.size() != logical_.size()) reshape_type = axes.substr(1);
    full_.assign(axes.size(), 1);
    for (size_t i = 0; i < logical_.size(); ++i) {
      const size_t position = axes.find(reshape_type[i]);
      if (position == axes.npos) return Invalid("unknown reshape_type '", reshape_type, "'");
      full_[position] = logical_[i];
    }
    return absl::OkStatus();
  }

  // Packs as many groups into one block-diagonal filter as it takes to fill whole blocks.
  absl::Status Group(int64_t groups) {
    const auto is_modest = [](const Dim& dim) {
      return dim.is_constant() && dim.constant() > 0 && dim.constant() <= kMaxBlockedChannels;
    };
    if (groups < 1 || !is_modest(full_[0]) || !is_modest(full_[1]) ||
        full_[0].constant() % groups != 0) {
      return Invalid("a filter of shape ", ToString(logical_), " cannot have ", groups, " groups");
    }
    const int64_t outputs = full_[0].constant() / groups;
    const int64_t inputs = full_[1].constant();
    const auto to_fill = [&](int64_t n) { return std::lcm(n, channel_block_) / n; };
    groups_ = groups;
    packed_ = std::min(std::lcm(to_fill(inputs), to_fill(outputs)), groups);
    group_ = {outputs, inputs, full_[2], full_[3]};
    full_ = {CeilDiv(groups, packed_), packed_ * outputs, packed_ * inputs, full_[2], full_[3]};
    format_ = kGroupedFractalZ;
    return absl::OkStatus();
  }

  // (packs, group, output, group, input, H, W), where `columns` is the second count of groups.
  Shape PackShape(int64_t columns) const {
    return {full_[0], packed_, group_[0], columns, group_[1], group_[2], group_[3]};
  }

  Value SpreadGroups(Value x) const {
    x = PadWithZeros(Reshape(x, {groups_, ElementCount(group_)}), 0, full_[0] * packed_);
    return Reshape(OnDiagonal(Reshape(x, PackShape(1)), PackShape(packed_), 1, 3), full_);
  }

  Value CollectGroups(Value x) const {
    const Dim elements = ElementCount(group_);
    x = Transpose(Reshape(x, PackShape(packed_)), {0, 1, 3, 2, 4, 5, 6});
    x = TakeDiagonal(Reshape(x, {full_[0], packed_ * packed_, elements}), 1, packed_);
    return Crop(Reshape(x, {full_[0] * packed_, elements}), {groups_, elements});
  }

  Dim Size(char letter) const {
    if (letter == 'n') return kRowBlock;
    if (letter == 'c') return channel_block_;
    const Dim& size = full_[batch() + format_.axes.find(letter)];
    if (!IsBlocked(letter)) return size;
    if (format_.channel_block != 0) return FloorDiv(size, channel_block_);
    return CeilDiv(size, letter == 'C' || is_grouped() ? channel_block_ : kRowBlock);
  }

  Shape Dims(std::string_view letters) const {
    Shape shape(full_.begin(), full_.begin() + batch());
    for (char letter : letters) shape.push_back(Size(letter));
    return shape;
  }

  // The logical axes, each blocked one followed by its block.
  std::string SplitAxes() const {
    std::string letters;
    for (char axis : format_.axes) {
      letters += axis;
      if (IsBlocked(axis)) letters += absl::ascii_tolower(axis);
    }
    return letters;
  }

  Shape PaddedShape() const {
    Shape shape = Dims("");
    for (char axis : format_.axes) {
      shape.push_back(IsBlocked(axis) ? Size(axis) * Size(absl::ascii_tolower(axis)) : Size(axis));
    }
    return shape;
  }

  Format format_;
  Shape logical_;
  // The batch dimensions, then one for each of the format's axes.
  Shape full_;
  int64_t channel_block_ = 0;
  int64_t groups_ = 1;
  int64_t packed_ = 1;
  // One group's filter.
  Shape group_;
};

// Beside NCHW<n>c, a format that names no order means NHWC.
absl::StatusOr<Format> FindFormatBeside(std::string_view name, std::string_view other) {
  ABSL_ASSIGN_OR_RETURN(const Format format, FindFormat(name));
  ABSL_ASSIGN_OR_RETURN(const Format partner, FindFormat(other));
  const bool has_no_order = format.name == "ND" || format.name == "DefaultFormat";
  return has_no_order && partner.channel_block != 0 ? FindFormat("NHWC") : format;
}

absl::StatusOr<Shape> LogicalShape(const Shape& device, const Format& format) {
  const size_t rank = format.order.size() + (format.name == "C1HWNCoC0");
  if (format.name == "FRACTAL_NZ" && device.size() < 2) return device;
  if (format.merged > 1) return Invalid("format ", format.name, " needs the logical `shape`");
  if (format.has_batch() ? device.size() < rank : device.size() != rank) {
    return Invalid(ToString(device), " is not a shape in format ", format.name);
  }
  const size_t batch = device.size() - rank;
  Shape shape(device.begin(), device.begin() + batch);
  shape.resize(batch + format.axes.size(), 1);
  for (size_t i = 0; i < format.order.size(); ++i) {
    Dim& dim = shape[batch + format.axes.find(absl::ascii_toupper(format.order[i]))];
    dim = dim * device[batch + i];
  }
  return shape;
}

absl::StatusOr<Value> ExpandTransData(Builder& b, Operands x, const Attributes& attributes) {
  const std::string& source_name = attributes.Text("src_format");
  const std::string& target_name = attributes.Text("dst_format");
  ABSL_ASSIGN_OR_RETURN(const Format source, FindFormatBeside(source_name, target_name));
  ABSL_ASSIGN_OR_RETURN(const Format target, FindFormatBeside(target_name, source_name));
  if (source_name == target_name) return x[0];
  TensorType logical{x[0].dtype(), attributes.Dims("shape")};
  if (logical.shape.empty()) {
    ABSL_ASSIGN_OR_RETURN(logical.shape, LogicalShape(x[0].shape(), source));
  }
  ABSL_ASSIGN_OR_RETURN(const Layout from, Layout::Make(logical, source, attributes.Int("groups")));
  ABSL_ASSIGN_OR_RETURN(const Layout to, Layout::Make(logical, target, attributes.Int("groups")));
  ABSL_RETURN_IF_ERROR(from.CheckHoldsAllData());
  ABSL_RETURN_IF_ERROR(to.CheckHoldsAllData());
  const Shape expected = from.DeviceShape();
  if (expected.size() != x[0].rank()) {
    return Invalid(ToString(logical.shape), " in format ", source_name, " is ", ToString(expected),
                   ", not ", ToString(x[0].shape()));
  }
  for (int i = 0; i < x[0].rank(); ++i) b.RequireEqual(expected[i], x[0].shape()[i]);
  return to.ToDevice(from.FromDevice(x[0]));
}

}  // namespace

bool IsPlainFormat(std::string_view format) {
  const absl::StatusOr<Format> found = FindFormat(format);
  return found.ok() && found->axes.empty();
}

bool IsPaddedFormat(std::string_view format) {
  const absl::StatusOr<Format> found = FindFormat(format);
  return found.ok() && found->order.ends_with('c') && found->channel_block == 0;
}

absl::StatusOr<Shape> DeviceShape(const TensorType& logical, std::string_view format,
                                  int64_t groups, std::string_view reshape_type) {
  ABSL_ASSIGN_OR_RETURN(const Format target, FindFormat(format));
  TensorType type = logical;
  if (target.channel_block != 0) {
    ABSL_ASSIGN_OR_RETURN(type.shape, LogicalShape(logical.shape, "NHWC"));
  }
  ABSL_ASSIGN_OR_RETURN(const Layout layout, Layout::Make(type, target, groups, reshape_type));
  return layout.DeviceShape();
}

absl::StatusOr<Shape> LogicalShape(const Shape& device, std::string_view format) {
  ABSL_ASSIGN_OR_RETURN(const Format found, FindFormat(format));
  return LogicalShape(device, found);
}

Value PadWithZeros(Value x, int axis, const Dim& size) {
  if (!x.ok() || x.shape()[axis] == size) return x;
  Shape tail = x.shape();
  tail[axis] = size - tail[axis];
  return x.builder->Add(Op::kConcat, {x, BroadcastTo(x.builder->Scalar(x.dtype(), 0), tail)},
                        {{"axis", int64_t{axis}}});
}

Value Crop(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return x.builder->Add(
      Op::kSlice, {x},
      {{"begin", Shape(shape.size(), 0)}, {"size", shape}, {"step", Shape(shape.size(), 1)}});
}

namespace ops {

std::vector<OpDef> DeviceFormatOps() {
  return {{
      .name = "TransData",
      .aliases = {"LayoutTransform"},
      .attributes = {{"src_format", kText},
                     {"dst_format", kText},
                     {"shape", kDims, Shape()},
                     {"groups", kInt, int64_t{1}}},
      .fusion = FusionClass::kMovement,
      .expand = ExpandTransData,
  }};
}

}  // namespace ops
}  // namespace kiln
