#include "compiler/ir/ops/device_format.h"

#include <functional>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "compiler/reference/evaluate.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using Index = std::vector<int64_t>;

std::string Device(const Shape& shape, std::string_view format, DType dtype = DType::kFloat32,
                   int64_t groups = 1) {
  const absl::StatusOr<Shape> device = DeviceShape({dtype, shape}, format, groups);
  return device.ok() ? ToString(*device) : std::string(device.status().message());
}

TEST(DeviceShape, FollowsMindSpore) {
  EXPECT_EQ(Device({2, 3}, "DefaultFormat"), "[2,3]");
  EXPECT_EQ(Device({2, 3, 4, 5}, "NHWC"), "[2,4,5,3]");
  EXPECT_EQ(Device({2, 3, 4, 5}, "HWCN"), "[4,5,3,2]");
  EXPECT_EQ(Device({1, 128, 28, 28}, "NC1HWC0"), "[1,8,28,28,16]");
  EXPECT_EQ(Device({2, 33, 4, 4}, "NC1HWC0", DType::kInt8), "[2,2,4,4,32]");
  EXPECT_EQ(Device({}, "NC1HWC0"), "[1,1,1,1,16]");
  EXPECT_EQ(Device({20, 3}, "NC1HWC0"), "[1,2,3,1,16]");
  EXPECT_EQ(Device({192, 128, 5, 5}, "FracZ"), "[200,12,16,16]");
  EXPECT_EQ(Device({384, 1, 2, 2}, "FRACTAL_Z", DType::kFloat16, 384), "[96,1,16,16]");
  EXPECT_EQ(Device({1, 1000}, "FRACTAL_NZ"), "[63,1,16,16]");
  EXPECT_EQ(Device({8, 8, 1024}, "FRACTAL_NZ"), "[8,64,1,16,16]");
  EXPECT_EQ(Device({20}, "FRACTAL_NZ"), "[2,1,16,16]");
  EXPECT_EQ(Device({32}, "FRACTAL_NZ"), "[32]");
  EXPECT_EQ(Device({1, 384, 2, 2}, "C1HWNCoC0"), "[24,2,2,1,16,16]");
  EXPECT_EQ(Device({2, 20, 3, 4, 5}, "NDC1HWC0"), "[2,3,2,4,5,16]");
  EXPECT_EQ(Device({2, 3, 2, 4, 5, 16}, "NDC1HWC0"), "[2,3,2,4,5,16]");
  EXPECT_EQ(Device({40, 20, 3, 4, 5}, "FRACTAL_Z_3D"), "[120,3,16,16]");
  EXPECT_EQ(Device({1, 7, 7, 35}, "NCHW8c"), "[1,4,7,7,8]");
  EXPECT_EQ(Device({1, 7, 7, 3}, "NCHW0c"), "[1,3,7,7,1]");
  EXPECT_EQ(ToString(*DeviceShape({DType::kFloat32, {5, 20}}, "NC1HWC0", 1, "NC")), "[5,2,1,1,16]");
  EXPECT_THAT(Device({1}, "NCHWc"), testing::HasSubstr("unknown format"));
  EXPECT_THAT(Device({1, 2, 3, 4, 5}, "NHWC"), testing::HasSubstr("at most 4"));
}

// Converts a tensor that counts from 1. `place` gives each element's offset on the device, where
// all else must be zero; converting back must give the tensor again.
void ExpectLayout(const Index& sizes, const std::string& format, int64_t groups,
                  const std::function<int64_t(const Index&)>& place) {
  SCOPED_TRACE(format);
  const TensorType type{DType::kInt32, Shape(sizes.begin(), sizes.end())};
  const std::string plain = "NCHW";
  Builder b;
  const Value device = b.Add("TransData", {b.Input("x", type)},
                             {{"src_format", plain}, {"dst_format", format}, {"groups", groups}});
  b.Output(device);
  b.Output(b.Add(
      "TransData", {device},
      {{"src_format", format}, {"dst_format", plain}, {"groups", groups}, {"shape", type.shape}}));
  const absl::StatusOr<Graph> graph = std::move(b).Finish();
  CHECK_OK(graph);
  const Tensor input = *Tensor::Allocate(type);
  for (int64_t i = 0; i < input.elements(); ++i) input.SetInteger(i, i + 1);
  const absl::StatusOr<Reference> reference = Evaluate(*graph, {input});
  CHECK_OK(reference);

  const Tensor& got = reference->outputs[0].value;
  std::vector<int32_t> want(got.elements());
  for (int64_t i = 0; i < input.elements(); ++i) {
    Index index(sizes.size());
    for (int64_t axis = std::ssize(sizes) - 1, rest = i; axis >= 0; rest /= sizes[axis--]) {
      index[axis] = rest % sizes[axis];
    }
    want.at(place(index)) = static_cast<int32_t>(i + 1);
  }
  EXPECT_TRUE(std::ranges::equal(got.As<int32_t>(), want));
  EXPECT_TRUE(reference->outputs[1].value.bytes() == input.bytes());
}

TEST(TransData, PlacesEachElement) {
  const Index nchw = {18, 20, 2, 3};
  ExpectLayout(nchw, "NHWC", 1,
               [](const Index& i) { return ((i[0] * 2 + i[2]) * 3 + i[3]) * 20 + i[1]; });
  ExpectLayout(nchw, "HWCN", 1,
               [](const Index& i) { return ((i[2] * 3 + i[3]) * 20 + i[1]) * 18 + i[0]; });
  ExpectLayout(nchw, "NCHW4c", 1, [](const Index& i) {
    return (((i[0] * 5 + i[1] / 4) * 2 + i[2]) * 3 + i[3]) * 4 + i[1] % 4;
  });
  ExpectLayout(nchw, "NC1HWC0", 1, [](const Index& i) {
    return (((i[0] * 2 + i[1] / 16) * 2 + i[2]) * 3 + i[3]) * 16 + i[1] % 16;
  });
  ExpectLayout(nchw, "FRACTAL_Z", 1, [](const Index& i) {
    return (((i[1] / 16 * 2 + i[2]) * 3 + i[3]) * 32 + i[0]) * 16 + i[1] % 16;
  });
  ExpectLayout(nchw, "C1HWNCoC0", 1, [](const Index& i) {
    return (((i[1] / 16 * 2 + i[2]) * 3 + i[3]) * 18 + i[0]) * 256 + i[1] % 16 * 17;
  });
  ExpectLayout({2, 18, 20}, "FRACTAL_NZ", 1, [](const Index& i) {
    return ((i[0] * 2 + i[2] / 16) * 32 + i[1]) * 16 + i[2] % 16;
  });
  ExpectLayout({20}, "FRACTAL_NZ", 1, [](const Index& i) { return i[0] / 16 * 256 + i[0] % 16; });
  const Index ncdhw = {3, 20, 2, 1, 3};
  ExpectLayout(ncdhw, "NDC1HWC0", 1, [](const Index& i) {
    return (((i[0] * 2 + i[2]) * 2 + i[1] / 16) * 3 + i[4]) * 16 + i[1] % 16;
  });
  ExpectLayout(ncdhw, "FRACTAL_Z_3D", 1, [](const Index& i) {
    return (((i[2] * 2 + i[1] / 16) * 3 + i[4]) * 16 + i[0]) * 16 + i[1] % 16;
  });
}

TEST(TransData, PacksGroupsOnADiagonal) {
  // Six groups of 8 outputs and 4 inputs, four groups to a pack of 32 outputs and 16 inputs.
  ExpectLayout({48, 4, 1, 2}, "FRACTAL_Z", 6, [](const Index& i) {
    const int64_t group = i[0] / 8;
    return ((group / 4 * 2 + i[3]) * 32 + group % 4 * 8 + i[0] % 8) * 16 + group % 4 * 4 + i[1];
  });
}

TEST(TransData, RefusesToLoseChannels) {
  Builder b;
  b.Add("LayoutTransform", {b.Input("x", {DType::kFloat32, {1, 2, 2, 9}})},
        {{"src_format", std::string("NHWC")}, {"dst_format", std::string("NCHW8c")}});
  EXPECT_THAT(b.status().message(), testing::HasSubstr("9 channels do not divide"));
}

}  // namespace
}  // namespace kiln
