// Library calls with their epilogues, layouts and weights, against the reference evaluator.

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/ir/text.h"
#include "compiler/plan.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/random_inputs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/conformance/execute.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::IsNan;

int Launches(const Graph& graph) {
  return PlanGraph(graph, HostTarget(), ParseFlags("")).value().program.launches_size();
}

// With all inputs but the first as plain inputs, then as weights, which may be packed.
void ExpectRight(std::string_view text, int launches, std::vector<int64_t> sizes_of_n = {0, 1, 5}) {
  const Graph graph = ParseGraph(text).value();
  EXPECT_EQ(Launches(graph), launches) << text;
  for (const int64_t n : sizes_of_n) {
    SCOPED_TRACE(absl::StrCat(text, " with n=", n));
    const std::vector<Tensor> inputs = RandomInputs(graph, 1, {{"n", n}}).value();
    const Reference reference = Evaluate(graph, inputs).value();
    for (const bool one_kernel : {false, true}) {
      const LoadedProgram program = CompileAndLoad(graph, {.one_kernel = one_kernel}).value();
      const Outcome outcome = LaunchGuarded(program, inputs).value();
      EXPECT_EQ(Compare(reference, outcome.outputs, inputs).value().ToStatus(), absl::OkStatus());
    }
    if (!std::all_of(graph.nodes.begin() + 1, graph.nodes.begin() + graph.input_count,
                     [](const Node& input) { return input.type.tensor.is_static(); })) {
      continue;
    }
    const std::vector<Weight> weights(inputs.begin() + 1, inputs.end());
    const LoadedProgram program = CompileAndLoad(graph, {}, weights).value();
    const Outcome outcome = LaunchGuarded(program, {inputs.data(), 1}).value();
    EXPECT_EQ(Compare(reference, outcome.outputs, inputs).value().ToStatus(), absl::OkStatus());
    for (int i = 0; i < weights.size(); ++i) {
      EXPECT_EQ(program.ReadWeight(i).value().bytes(), inputs[i + 1].bytes());
    }
  }
}

TEST(LibraryTest, MatMulTakesItsBiasAndRelu) {
  ExpectRight(R"(graph g(x: float32[n,7,70], w: float32[70,130], b: float32[130]) {
    return ReLU(Add(b, MatMul(x, w))) })",
              1);
  ExpectRight(R"(graph g(x: float32[n,70], w: float32[64,70], b: float32[1,64]) {
    return Add(Reshape(MatMul(x, w, transpose_b=true), shape=[1,n,64]), b) })",
              1);
  // Sums of nothing, and sums that are cut into parts.
  ExpectRight(R"(graph g(x: float32[3,n], w: float32[n,64], b: float32[64]) {
    return ReLU(Add(MatMul(x, w), b)) })",
              1, {0, 2, 2500});
}

TEST(LibraryTest, MatMulTakesBfloat16AsItIs) {
  ExpectRight(R"(graph g(x: bfloat16[n,7,70], w: bfloat16[130,70]) {
    return MatMul(x, w, transpose_b=true) })",
              1);
  ExpectRight(R"(graph g(x: bfloat16[2,n,3], w: bfloat16[2,n,5]) {
    return MatMul(x, w, transpose_a=true) })",
              1, {0, 1, 3000});
}

TEST(LibraryTest, WhatIsNoEpilogueRunsAfterIt) {
  ExpectRight(R"(graph g(x: float32[8,8], w: float32[8,8], b: float32[8,1]) {
    return Add(MatMul(x, w), b) })",
              2, {0});
  ExpectRight(R"(graph g(x: float32[n,8], w: float32[8,8], b: float32[8]) {
    y = Add(MatMul(x, w), b)
    return y, ReLU(y) })",
              2);
}

TEST(LibraryTest, MatMulWritesItsResultTransposed) {
  ExpectRight(R"(graph g(x: float32[n,3,5,6], w: float32[3,6,16]) {
    return Reshape(Transpose(MatMul(x, w), perm=[0,2,1,3]), shape=[n,5,48]) })",
              1);
  ExpectRight(R"(graph g(x: float32[n,33], w: float32[33,64]) {
    return Transpose(MatMul(x, w), perm=[1,0]) })",
              1);
  ExpectRight(R"(graph g(x: float32[n,4,33], w: float32[33,6]) {
    return Transpose(MatMul(x, w), perm=[2,0,1]) })",
              1);
}

TEST(LibraryTest, AWeightMayBePackedAndReadWhole) {
  ExpectRight(R"(graph g(x: float32[n,64], w: float32[64,64]) {
    return MatMul(MatMul(x, w), w, transpose_b=true), Exp(w), MatMul(w, w) })",
              4);
  ExpectRight(R"(graph g(x: float32[n,32], w: float32[64,64]) {
    return MatMul(x, Slice(w, begin=[16,0], size=[32,64])) })",
              1);
}

TEST(LibraryTest, ImagesStayChannelsLastBetweenConvolutions) {
  ExpectRight(
      R"(graph g(x: float32[n,3,9,8], u: float32[20,3,3,3], v: float32[20,10,3,3], b: float32[20]) {
    y = MaxPool(ReLU(BiasAdd(Conv2D(x, u, pad_list=1), b)), kernel_size=2, strides=2)
    z = ReLU(Add(y, BiasAdd(Conv2D(y, v, pad_list=1, group=2), b)))
    return ReduceMean(z, axis=[2,3]) })",
      4, {1, 3});
  ExpectRight(
      R"(graph g(x: float32[n,4,6], u: float32[5,4,3], v: float32[2,10,1], s: float32[5,1]) {
    y = Conv2D(x, u)
    centred = Mul(Sub(y, ReduceMax(y, axis=[0,2], keep_dims=true)), s)
    return Conv2D(Concat(centred, y, axis=1), v), ReduceSum(y, axis=0), ReduceSum(y, axis=1) })",
      4, {1, 3});
}

TEST(LibraryTest, ImagesThatComeAndGoChannelsLastAreNeverTransposed) {
  ExpectRight(R"(graph g(x: float32[n,5,6,4], u: float32[4,4,1,1], b: float32[4]) {
    image = Transpose(x, perm=[0,3,1,2])
    y = ReLU(Add(BiasAdd(Conv2D(Conv2D(image, u), u), b), image))
    return Transpose(y, perm=[0,2,3,1]) })",
              2, {1, 3});
}

TEST(LibraryTest, AFusedReluKeepsNanAndGivesPlainZeros) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const char* text :
       {"graph g(x: float32[4,1], w: float32[1,1]) { return ReLU(MatMul(x, w)) }",
        "graph g(x: float32[1,1,2,2], w: float32[1,1,1,1]) { return ReLU(Conv2D(x, w)) }"}) {
    const Graph graph = ParseGraph(text).value();
    ASSERT_EQ(Launches(graph), 1);
    const std::vector<Tensor> inputs = RandomInputs(graph, 1).value();
    std::ranges::copy(std::vector<float>{NAN, -kInfinity, kInfinity, -3},
                      inputs[0].As<float>().begin());
    inputs[1].SetReal(0, 1);
    const Tensor y = CompileAndLoad(graph, {}).value().Run(inputs).value()[0];
    EXPECT_THAT(y.As<float>(), ElementsAre(IsNan(), 0, kInfinity, 0));
    EXPECT_FALSE(std::signbit(y.GetReal(1)) || std::signbit(y.GetReal(3)));
  }
}

TEST(LibraryTest, EachLoadHasItsOwnState) {
  const Graph graph = ParseGraph(R"(graph g(x: float32[], total: float32[]) {
    update total = Add(total, x)
    return total })")
                          .value();
  const Tensor one = Tensor::Allocate({DType::kFloat32, {}}).value();
  one.SetReal(0, 1);
  const std::vector<Weight> weights = {one};
  const LoadedProgram first = CompileAndLoad(graph, {}, weights).value();
  const LoadedProgram second = CompileAndLoad(graph, {}, weights).value();
  EXPECT_EQ(first.Run({{one}}).value()[0].GetReal(0), 1);
  EXPECT_EQ(first.Run({{one}}).value()[0].GetReal(0), 2);
  EXPECT_EQ(first.ReadWeight(0).value().GetReal(0), 3);
  EXPECT_EQ(second.ReadWeight(0).value().GetReal(0), 1);
  EXPECT_EQ(one.GetReal(0), 1);
}

}  // namespace
}  // namespace kiln
