// What these tests can see without the vendor's compiler. The conformance suite checks the results.

#include "compiler/ascend/compile.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/kernel.pb.h"
#include "tensor/ascend_abi.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Target kTarget = Target::kAscend910B2;
constexpr std::string_view kSoftmax = "graph(x: float32[8192,4096]) { return Softmax(x, axis=-1) }";

Graph Body(std::string_view text) {
  return Functionalize(ExpandComposites(ParseGraph(text).value()).value()).value();
}

// Each binary is its own source.
absl::StatusOr<v1::Kernel> Compile(std::string_view text) {
  return CompileForAscend(Body(text), kTarget,
                          [](std::string_view source) { return std::string(source); });
}

std::string Source(std::string_view text) { return AscendSource(Body(text), kTarget).value(); }

TEST(AscendCompileTest, DescribesTheLaunch) {
  const v1::Kernel kernel =
      Compile("graph(unused: int8[3], x: float32[s0]) { return Exp(x) }").value();
  EXPECT_EQ(kernel.target(), "ascend910b2");
  ASSERT_EQ(kernel.steps_size(), 1);
  const v1::DeviceFunctionStep& step = kernel.steps(0).device_function();
  EXPECT_THAT(step.buffers(), ElementsAre(1, 2));
  EXPECT_THAT(step.arguments(), ElementsAre(step.items(), "s0"));
  EXPECT_THAT(kernel.binaries(step.binary()), HasSubstr("@" + step.function() + "("));
}

TEST(AscendCompileTest, TriesSmallerTilesUntilOneFits) {
  std::vector<std::string> tried;
  const auto build = [&](std::string_view source) -> absl::StatusOr<std::string> {
    tried.emplace_back(source);
    if (source.find("memref<4096xf32>") == source.npos && source.find("x4096xf32>") == source.npos)
      return "binary";
    return absl::ResourceExhaustedError("ub overflow");
  };
  EXPECT_THAT(CompileForAscend(Body(kSoftmax), kTarget, build).value().binaries(),
              ElementsAre("binary"));
  EXPECT_EQ(tried.front(), Source(kSoftmax));
  EXPECT_GT(tried.size(), 1);
  for (int i = 1; i < tried.size(); ++i) EXPECT_NE(tried[i], tried[i - 1]);
}

TEST(AscendCompileTest, GivesUpWhenNothingFitsAndPassesOnOtherErrors) {
  const auto failing_with = [](const absl::Status& error) {
    return CompileForAscend(Body(kSoftmax), kTarget, [&](std::string_view) { return error; })
        .status();
  };
  EXPECT_TRUE(absl::IsUnimplemented(failing_with(absl::ResourceExhaustedError("ub overflow"))));
  EXPECT_TRUE(absl::IsDeadlineExceeded(failing_with(absl::DeadlineExceededError("slow"))));
}

TEST(AscendCompileTest, NestsThatDifferOnlyInBuffersShareABinary) {
  const v1::Kernel kernel =
      Compile("graph(x: float32[99], y: float32[99]) { return Exp(x), Exp(y) }").value();
  EXPECT_EQ(kernel.steps_size(), 2);
  EXPECT_EQ(kernel.binaries_size(), 1);
}

TEST(AscendCompileTest, HundredsOfTensorsAreSpreadOverLaunches) {
  std::string inputs = "x0: float32[64]";
  std::string sums;
  for (int i = 1; i < 400; ++i) {
    absl::StrAppend(&inputs, ", x", i, ": float32[64]");
    absl::StrAppend(&sums, "y", i, " = Add(", i == 1 ? "x" : "y", i - 1, ", x", i, ")\n");
  }
  const v1::Kernel kernel =
      Compile(absl::StrCat("graph(", inputs, ") {", sums, "return y399 }")).value();
  for (const v1::Step& step : kernel.steps()) {
    EXPECT_LE(step.device_function().buffers_size(), kMaxDeviceArguments);
  }
}

TEST(AscendCompileTest, TablesFollowTheTemporaries) {
  const v1::Kernel kernel =
      Compile("graph(x: int8[9,2]) { return Add(x, int8[2]([65, 66])) }").value();
  EXPECT_THAT(kernel.constants(), ElementsAre("AB"));
  EXPECT_THAT(kernel.steps(0).device_function().buffers(),
              ::testing::UnorderedElementsAre(0, 1, 2));
}

TEST(AscendCompileTest, TheLibraryMultipliesHalvesAsTheyAre) {
  const v1::Kernel kernel =
      Compile("graph(a: float16[8,16], b: float16[16,4]) { return MatMul(a, b) }").value();
  ASSERT_EQ(kernel.steps_size(), 1);
  EXPECT_TRUE(kernel.steps(0).has_mat_mul());
}

TEST(AscendCompileTest, TheLibraryGathers) {
  const v1::Kernel slices =
      Compile("graph(x: float32[50,8], i: int32[2,3]) { return Gather(x, i, axis=0) }").value();
  ASSERT_EQ(slices.steps_size(), 1);
  EXPECT_EQ(slices.steps(0).aclnn().name(), "aclnnGatherV2");
  const v1::Kernel batched =
      Compile(
          "graph(x: float32[2,50], i: uint8[2,3]) { return Gather(x, i, axis=1, batch_dims=1) }")
          .value();
  ASSERT_EQ(batched.steps_size(), 2);
  EXPECT_EQ(batched.steps(1).aclnn().name(), "aclnnGather");
}

TEST(AscendCompileTest, RefusesByNameWhatTheChipLacks) {
  const absl::Status wide = Compile("graph(x: float64[4]) { return Exp(x) }").status();
  EXPECT_TRUE(absl::IsUnimplemented(wide));
  EXPECT_THAT(wide.message(), AllOf(HasSubstr("ascend910b2"), HasSubstr("float64")));
  EXPECT_THAT(Compile("graph(x: uint64[4]) { return Mod(x, x) }").status().message(),
              AllOf(HasSubstr("Mod"), HasSubstr("uint64")));
}

TEST(AscendCompileTest, UsesItsOwnExpansionsAndNoneOfTheUsersText) {
  EXPECT_THAT(Source("graph secret(secret_x: float32[secret_n]) { return Erf(Tanh(secret_x)) }"),
              AllOf(Not(HasSubstr("secret")), Not(HasSubstr("tanh")), Not(HasSubstr("erf "))));
}

TEST(AscendCompileTest, SmallPositionsStayOutOfInt64) {
  EXPECT_THAT(Source(R"(graph(label: int32[64,1]) {
                return Equal(Iota(shape=[64,100], axis=1), Cast(label, dst_type=int64)) })"),
              Not(HasSubstr("xi64")));
}

}  // namespace
}  // namespace kiln
