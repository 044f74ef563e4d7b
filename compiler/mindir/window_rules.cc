// Convolutions, poolings and resizing.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/mindir/call.h"
#include "compiler/mindir/item.h"
#include "compiler/mindir/rules.h"

namespace kiln::mindir {
namespace {

using enum Item::Mark;

// One number for each spatial axis, from an option that has one for all, or more in front.
Shape PerAxis(Call& call, std::string_view name, size_t rank) {
  // The three-dimensional ops name it in the plural, or in both ways.
  const std::string plural = absl::StrCat(name, "s");
  const bool has_plural = !call.Take(plural).is(kNone);
  Shape sizes = call.Sizes(has_plural ? plural : name);
  if (sizes.size() == 1) return Shape(rank, sizes[0]);
  if (sizes.size() < rank) call.b().Fail(absl::StrCat("its `", name, "` has too few numbers"));
  return call.ok() ? Shape(sizes.end() - rank, sizes.end()) : Shape(rank, 1);
}

// The file's own pad_list is of no use for SAME where the image's size is unknown.
Attributes Geometry(Call& call, const Shape& image, const Shape& filter) {
  if (image.size() < 3 || filter.size() != image.size()) {
    call.b().Fail("the image and the filter must have one rank, of 3 or more");
    return {{"pad_list", Shape()}};
  }
  for (const std::string_view repeated :
       {"kernel_size", "in_channel", "out_channel", "pad", "pad_list"}) {
    call.Take(repeated);
  }
  const size_t rank = image.size() - 2;
  const Shape stride = PerAxis(call, "stride", rank), dilation = PerAxis(call, "dilation", rank);
  const std::string mode = call.Text("pad_mode", "VALID");
  Shape padding(2 * rank, 0);
  if (mode == "PAD") {
    padding = call.Sizes(call.Take("pad_list").is(kNone) ? "pad" : "pad_list");
  } else if (mode == "SAME") {
    for (size_t i = 0; i < rank; ++i) {
      const Dim reach = (CeilDiv(image[2 + i], stride[i]) - 1) * stride[i] +
                        (filter[2 + i] - 1) * dilation[i] + 1;
      const Dim total = Max(reach - image[2 + i], 0);
      padding[2 * i] = FloorDiv(total, 2);
      padding[2 * i + 1] = total - padding[2 * i];
    }
  } else if (mode != "VALID") {
    call.b().Fail("its pad_mode must be VALID, SAME or PAD");
  }
  return {{"stride", stride}, {"dilation", dilation}, {"pad_list", padding}};
}

Item ReadConvolution(Call& call) {
  Value image = call.x(0);
  Attributes geometry = Geometry(call, image.shape(), call.x(1).shape());
  const Shape padding = geometry.Dims("pad_list");
  if (!std::ranges::all_of(padding, &Dim::is_constant)) {
    Shape head(2), tail(2);
    for (size_t i = 0; i < padding.size(); ++i) (i % 2 == 0 ? head : tail).push_back(padding[i]);
    image = call.b().Add("Pad", {image}, {{"head", head}, {"tail", tail}});
    geometry.Set("pad_list", Shape{0});
  }
  return call.Add("Conv2D", {image, call.x(1)}, std::move(geometry));
}

Item ReadInputGradient(Call& call) {
  return call.Add("Conv2DBackpropInput", call.values(),
                  Geometry(call, call.Sizes("shape"), call.x(1).shape()));
}

Item ReadFilterGradient(Call& call) {
  return call.Add("Conv2DBackpropFilter", call.values(),
                  Geometry(call, call.x(1).shape(), call.Sizes("shape")));
}

Item ReadMaxPoolWithArgmax(Call& call) {
  // The declared type of the positions says the same.
  call.Take("argmax_type");
  Shape padding;
  for (const Dim& size : PerAxis(call, "pad", 3)) padding.insert(padding.end(), 2, size);
  return call.Add("MaxPoolWithArgmax", {call.x(0)},
                  {{"kernel_size", PerAxis(call, "ksize", 3)}, {"pad_list", padding}});
}

// The positions say all that the window's options would.
Item ReadMaxPoolGradWithArgmax(Call& call) {
  for (const std::string_view name :
       {"argmax_type", "ceil_mode", "dilation", "ksize", "pads", "strides"}) {
    call.Take(name);
  }
  return call.Add("MaxPoolGradWithArgmax", call.values());
}

// An image as blocks, one for each cell of a smaller image.
struct Blocks {
  // [batch, channels, rows, block height, columns, block width], and the same with blocks of 1.
  Shape fine, coarse;
};

Shape Resized(Call& call, Shape image, const Shape& size) {
  if (image.size() != 4 || size.size() < 2) {
    call.b().Fail("it must be given an image of rank 4, and two sizes");
    return Shape(4, 1);
  }
  std::copy(size.end() - 2, size.end(), image.begin() + 2);
  return image;
}

Blocks InBlocks(Call& call, const Shape& large, const Shape& small) {
  if (!call.ok()) return {};
  Blocks blocks{{large[0], large[1]}, {large[0], large[1]}};
  for (const int axis : {2, 3}) {
    const Dim side = FloorDiv(large[axis], small[axis]);
    if (side.is_constant() && side * small[axis] != large[axis]) {
      call.b().Fail("only sizes of which one is a multiple of the other are supported");
    }
    blocks.fine.insert(blocks.fine.end(), {small[axis], side});
    blocks.coarse.insert(blocks.coarse.end(), {small[axis], 1});
  }
  return blocks;
}

// Reduces each block with the rule's target.
Item ReadShrink(Call& call) {
  // With whole blocks, both ways of placing a cell pick the same one.
  call.Take("half_pixel_centers");
  const Value x = call.x(0);
  const Blocks blocks =
      InBlocks(call, x.shape(), Resized(call, x.shape(), call.Sizes("output_size")));
  return call.b().Add(call.target(), {Reshape(x, blocks.fine)}, {{"axis", Shape{3, 5}}});
}

Item ReadEnlarge(Call& call) {
  call.Take("half_pixel_centers");
  const Value x = call.x(0);
  const Shape large = Resized(call, x.shape(), call.Sizes("size"));
  const Blocks blocks = InBlocks(call, large, x.shape());
  return Reshape(BroadcastTo(Reshape(x, blocks.coarse), blocks.fine), large);
}

Item ReadAdaptiveAvgPoolGrad(Call& call) {
  const Value dy = call.x(0);
  const Shape large = Resized(call, dy.shape(), call.Sizes("size"));
  const Blocks blocks = InBlocks(call, large, dy.shape());
  if (!call.ok()) return {};
  const Shape window = {blocks.fine[3], blocks.fine[5]};
  return call.b().Add("AvgPoolGrad", {BroadcastTo(call.b().Scalar(dy.dtype(), 0), large), dy, dy},
                      {{"kernel_size", window}, {"strides", window}});
}

}  // namespace

std::vector<Rule> WindowRules() {
  return {
      {"Conv2D", "", ReadConvolution},
      {"Conv3D", "", ReadConvolution},
      {"Conv2DBackpropInput", "_ _ shape", ReadInputGradient},
      {"Conv2DTranspose", "_ _ shape", ReadInputGradient},
      {"Conv2DBackpropFilter", "_ _ shape", ReadFilterGradient},
      {"AvgPool", "_ kernel_size strides pad_mode format"},
      {"AvgPoolGrad", "_ _ _ kernel_size strides pad_mode format"},
      {"MaxPool3DWithArgmax", "", ReadMaxPoolWithArgmax},
      {"MaxPool3DGradWithArgmax", "", ReadMaxPoolGradWithArgmax},
      {"AdaptiveAvgPool2D", "_ output_size", ReadShrink, "ReduceMean"},
      {"AdaptiveAvgPool2DExt", "_ output_size", ReadShrink, "ReduceMean"},
      {"AdaptiveAvgPool2DGrad", "_ size", ReadAdaptiveAvgPoolGrad},
      {"ResizeNearestNeighborV2", "_ size align_corners half_pixel_centers", ReadEnlarge},
      {"ResizeNearestNeighborV2Grad", "_ output_size align_corners half_pixel_centers", ReadShrink,
       "ReduceSum"},
  };
}

}  // namespace kiln::mindir
