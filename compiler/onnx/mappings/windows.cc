// Convolution and pooling.

#include <algorithm>
#include <string>

#include "compiler/onnx/mappings/mapping.h"

namespace kiln::onnx_import {
namespace {

// The attributes that all these ops share, with an entry for each spatial axis.
struct Window {
  Shape size;
  Shape strides;
  Shape dilations;
  // Before and after each axis in turn, where ONNX has all the former first.
  Shape pads;
  std::string auto_pad;

  bool is_same() const { return auto_pad.starts_with("SAME"); }
  Dim Extent(size_t axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  void Share(size_t axis, const Dim& total) {
    const Dim half = FloorDiv(total, 2);
    pads[2 * axis] = auto_pad == "SAME_UPPER" ? half : total - half;
    pads[2 * axis + 1] = total - pads[2 * axis];
  }
};

absl::StatusOr<Shape> List(Call& call, std::string_view name, const Shape& absent) {
  const std::vector<int64_t> given = call.Ints(name);
  if (given.empty()) return absent;
  if (given.size() != absent.size()) return Invalid(name, " must have ", absent.size(), " entries");
  return Shape(given.begin(), given.end());
}

absl::StatusOr<Window> ReadWindow(Call& call) {
  const int rank = call[0].rank() - 2;
  if (rank < 1) return Invalid("needs an input of rank 3 or more");
  Window window = {.auto_pad = call.Text("auto_pad", "NOTSET")};
  if (window.auto_pad != "NOTSET" && window.auto_pad != "VALID" &&
      window.auto_pad != "SAME_UPPER" && window.auto_pad != "SAME_LOWER" &&
      !window.auto_pad.empty()) {
    return Invalid("auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER");
  }
  ABSL_ASSIGN_OR_RETURN(window.size, List(call, "kernel_shape", Shape(rank, 0)));
  if (call.Has(1)) {
    const Shape filter = call[1].shape();
    if (std::ssize(filter) != rank + 2) return Invalid("the weights must have rank ", rank + 2);
    window.size.assign(filter.begin() + 2, filter.end());
  }
  ABSL_ASSIGN_OR_RETURN(window.strides, List(call, "strides", Shape(rank, 1)));
  ABSL_ASSIGN_OR_RETURN(window.dilations, List(call, "dilations", Shape(rank, 1)));
  ABSL_ASSIGN_OR_RETURN(Shape pads, List(call, "pads", Shape(2 * rank, 0)));
  if (window.auto_pad == "VALID") std::ranges::fill(pads, 0);
  for (int i = 0; i < rank; ++i) window.pads.insert(window.pads.end(), {pads[i], pads[rank + i]});
  return window;
}

Value Convolve(Call& call, std::string_view op, Value x, const Window& window,
               Attributes attributes = {}) {
  attributes.Set("stride", window.strides);
  attributes.Set("dilation", window.dilations);
  attributes.Set("pad_list", window.pads);
  attributes.Set("group", call.Int("group", 1));
  const Value y = call.Add(op, {x, call[1]}, attributes);
  return call.Has(2) ? call.Add("BiasAdd", {y, call[2]}) : y;
}

absl::StatusOr<Value> Conv(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(call));
  for (size_t i = 0; window.is_same() && i < window.size.size(); ++i) {
    const Dim length = call[0].shape()[2 + i], stride = window.strides[i];
    window.Share(i, Max((CeilDiv(length, stride) - 1) * stride + window.Extent(i) - length, 0));
  }
  if (std::ranges::all_of(window.pads, &Dim::is_constant))
    return Convolve(call, "Conv", call[0], window);
  // A convolution's own padding cannot depend on the launch.
  Shape head(2, 0), tail(2, 0);
  for (size_t i = 0; i < window.pads.size(); ++i)
    (i % 2 == 0 ? head : tail).push_back(window.pads[i]);
  std::ranges::fill(window.pads, 0);
  return Convolve(call, "Conv", call.Add("Pad", {call[0]}, {{"head", head}, {"tail", tail}}),
                  window);
}

absl::StatusOr<Value> ConvTranspose(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(call));
  const size_t rank = window.size.size();
  ABSL_ASSIGN_OR_RETURN(const Shape extra, List(call, "output_padding", Shape(rank, 0)));
  std::vector<int64_t> wanted = call.Ints("output_shape");
  if (wanted.size() == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != rank)
    return Invalid("output_shape must have ", rank, " entries");
  for (size_t i = 0; (window.is_same() || !wanted.empty()) && i < rank; ++i) {
    const Dim length = call[0].shape()[2 + i], stride = window.strides[i];
    const Dim excess = (length - 1) * stride + window.Extent(i) + extra[i] -
                       (wanted.empty() ? length * stride : wanted[i]);
    window.Share(i, Max(excess, 0));
    // What the windows do not reach comes at the end.
    window.pads[2 * i + 1] = window.pads[2 * i + 1] + Min(excess, 0);
  }
  return Convolve(call, "ConvTranspose", call[0], window, {{"output_padding", extra}});
}

absl::StatusOr<Attributes> Pooling(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Window window, ReadWindow(call));
  const bool ceil_mode = call.Flag("ceil_mode");
  return Attributes{{"kernel_size", window.size},
                    {"strides", window.strides},
                    {"dilation", window.dilations},
                    {"pad_list", window.pads},
                    {"pad_mode", window.auto_pad == "SAME_UPPER" ? "SAME"
                                 : window.is_same()              ? "SAME_LOWER"
                                                                 : "PAD"},
                    {"ceil_mode", ceil_mode}};
}

absl::StatusOr<Value> MaxPool(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Attributes attributes, Pooling(call));
  const bool column_major = call.Flag("storage_order");
  if (call.output_count() < 2) return call.Add("MaxPool", {call[0]}, attributes);
  attributes.Set("whole_tensor", true);
  attributes.Set("column_major", column_major);
  return call.Add("MaxPoolWithArgmax", {call[0]}, attributes);
}

absl::StatusOr<Value> AveragePool(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Attributes attributes, Pooling(call));
  attributes.Set("count_include_pad", call.Flag("count_include_pad"));
  // PyTorch settles the same doubt for windows without gaps, as it exports them.
  if (attributes.Bool("count_include_pad") && attributes.Bool("ceil_mode") &&
      std::ranges::max(attributes.Ints("dilation")) > 1) {
    return absl::UnimplementedError(
        "dilations with ceil_mode and count_include_pad are ambiguous: ONNX counts the cells past "
        "the padding, and ONNX Runtime does not");
  }
  return call.Add("AvgPool", {call[0]}, attributes);
}

}  // namespace

std::vector<Mapping> WindowMappings() {
  return {
      {"Conv", {2, 3}, Conv},
      {"ConvTranspose", {2, 3}, ConvTranspose},
      {"MaxPool", 1, MaxPool},
      {"AveragePool", 1, AveragePool},
  };
}

}  // namespace kiln::onnx_import
