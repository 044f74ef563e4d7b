#include "compiler/reference/compare.h"

#include <cmath>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/text.h"
#include "compiler/reference/random_inputs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using ::absl_testing::IsOk;
using ::testing::HasSubstr;

Graph Parse(const std::string& text) { return ParseGraph(text).value(); }

std::vector<Tensor> Values(const Reference& reference) {
  std::vector<Tensor> values;
  for (const auto& output : reference.outputs) values.push_back(output.value.Clone().value());
  return values;
}

std::vector<Tensor> Tensors(const std::string& literals) {
  return Values(Evaluate(Parse(absl::StrCat("graph() { return ", literals, " }")), {}).value());
}

// Judges `result` as the value of an expression over constants.
Comparison Judge(const std::string& expression, double result) {
  const Reference reference =
      Evaluate(Parse(absl::StrCat("graph() { return ", expression, " }")), {}).value();
  const std::vector<Tensor> got = Values(reference);
  got[0].SetReal(0, result);
  return Compare(reference, got, {}).value();
}

bool Admits(const std::string& expression, double result) { return Judge(expression, result).ok(); }
bool IsUndecided(const std::string& expression) { return Judge(expression, 0).undecided == 1; }

float Step(float x, int ulps) {
  for (int i = 0; i < ulps; ++i) x = std::nextafter(x, INFINITY);
  return x;
}

TEST(CompareTest, DemandsEqualityOfExactResults) {
  EXPECT_TRUE(Admits("Div(Add(0.1, 0.2), 3)", (0.1f + 0.2f) / 3));
  EXPECT_FALSE(Admits("Div(Add(0.1, 0.2), 3)", Step((0.1f + 0.2f) / 3, 1)));
  EXPECT_FALSE(Admits("Mul(0.1, 0.3)", Step(0.1f * 0.3f, 1)));
  EXPECT_FALSE(Admits("Add(-0.0, 0.0)", -0.0));
  EXPECT_FALSE(Admits("Div(1, Mul(1.0, -0.0))", INFINITY));
  EXPECT_FALSE(Admits("Log(Exp(89.0))", 89));
  EXPECT_FALSE(Admits("ReLU(nan)", 0));
  EXPECT_FALSE(Admits("Sub(inf, inf)", 0));
  EXPECT_FALSE(Admits("Exp(-inf)", 1e-45));
  EXPECT_FALSE(Admits("Exp(1.0)", NAN));
  EXPECT_FALSE(Admits("Add(uint8(128), 128)", 255));
}

TEST(CompareTest, GivesFunctionsFourUlp) {
  EXPECT_TRUE(Admits("Exp(0.7)", Step(std::exp(0.7f), 4)));
  EXPECT_FALSE(Admits("Exp(0.7)", Step(std::exp(0.7f), 7)));
}

TEST(CompareTest, AdmitsAProductContractedOrNot) {
  const float product = 0.1f * 0.3f;
  const std::string residue = "Sub(Mul(0.1, 0.3), Div(Mul(0.1, 0.3), 1))";
  EXPECT_TRUE(Admits(residue, 0));
  EXPECT_TRUE(Admits(residue, std::fma(0.1f, 0.3f, -product)));
  EXPECT_FALSE(Admits(residue, 1e-8));
  EXPECT_TRUE(Admits("Sub(Mul(2e38, 2), 3e38)", std::fma(2e38f, 2, -3e38f)));
  EXPECT_FALSE(Admits("Mul(2e38, 2)", 3e38));
}

TEST(CompareTest, JudgesSumsByTheirMagnitudes) {
  const std::string sum = "ReduceSum(float32[3]([1000, 1, -1000]))";
  EXPECT_TRUE(Admits(sum, 1.015));
  EXPECT_FALSE(Admits(sum, 1.03));
  const std::string product = "MatMul(float32[1,2]([1000, -999]), float32[2,1](1))";
  EXPECT_TRUE(Admits(product, 1.015));
  EXPECT_FALSE(Admits(product, 1.03));
  EXPECT_FALSE(Admits("ReLU(MatMul(float32[1,2]([nan, 1]), float32[2,1](1)))", 0));
  EXPECT_FALSE(Admits("ReduceSum(float16[4096](1))", 2048));
  EXPECT_TRUE(IsUndecided("ReduceSum(float32[3]([3e38, 3e38, -3e38]))"));
  EXPECT_FALSE(Admits("ReduceSum(float32[2](3e38))", 3e38));
}

TEST(CompareTest, ALibraryMayRoundAHalfProductInsideAKernel) {
  const std::string fused =
      "Fused() graph() { return Sub(MatMul(float16[1,3](1), float16[3,1](683)), 2048) }";
  EXPECT_TRUE(Admits(fused, 1));
  EXPECT_TRUE(Admits(fused, 0));
  EXPECT_FALSE(Admits(fused, 4));
}

TEST(CompareTest, HalfValuesMayBeRoundedOnlyOutsideKernels) {
  const std::string loose = "Sub(Add(float16(2048), 1), 2048)";
  EXPECT_TRUE(Admits(loose, 1));
  EXPECT_TRUE(Admits(loose, 0));
  const std::string fused = absl::StrCat("Fused() graph() { return ", loose, " }");
  EXPECT_TRUE(Admits(fused, 1));
  EXPECT_FALSE(Admits(fused, 0));
  EXPECT_FALSE(Admits("Cast(Cast(2049.0, dst_type=float16), dst_type=float32)", 2049));
  EXPECT_FALSE(Admits("Mul(float16(300), 300)", 65504));
}

TEST(CompareTest, LeavesAStepUndecidedOnlyWhereTheIntervalStraddlesIt) {
  EXPECT_TRUE(IsUndecided("Less(Exp(1.0), 2.7182817)"));
  EXPECT_FALSE(Admits("Less(Exp(1.0), 2.7183)", 0));
  EXPECT_TRUE(IsUndecided("Cast(Exp(Log(3.0)), dst_type=int32)"));
  EXPECT_TRUE(Admits("Floor(Exp(Log(3.0)))", 2));
  EXPECT_FALSE(Admits("Floor(Exp(Log(3.0)))", 5));
  EXPECT_FALSE(Admits("Floor(Exp(1.0))", 3));
  EXPECT_TRUE(Admits("Select(Less(Exp(1.0), 2.7182817), 5.0, 6.0)", 5));
  EXPECT_FALSE(Admits("Select(Less(Exp(1.0), 2.7182817), 5.0, 6.0)", 8));
  EXPECT_FALSE(Admits("LogicalAnd(Less(Exp(1.0), 2.7182817), false)", 1));
  EXPECT_TRUE(IsUndecided("Sqrt(Sub(Exp(1.0), 2.7182817))"));
  EXPECT_TRUE(Admits("Maximum(-0.0, 0.0)", -0.0));
}

TEST(CompareTest, FindsOneSlightlyWrongElementOfALayerNorm) {
  const Graph graph = Parse(R"(graph(x: float32[8,768], g: float32[768]) {
    y, _, _ = LayerNorm(GeLU(x), g, g)
    return y
  })");
  const Reference reference = Evaluate(graph, RandomInputs(graph, 1).value()).value();
  const std::vector<Tensor> got = Values(reference);
  EXPECT_EQ(Compare(reference, got, {})->ToString(), "6144 elements agree with the reference");
  for (int i = 0; i < got[0].elements(); ++i) got[0].As<float>()[i] += i == 770 ? 1000 : 1e-4;
  const Comparison comparison = Compare(reference, got, {}).value();
  EXPECT_EQ(comparison.wrong, 6144);
  EXPECT_THAT(comparison.ToStatus().message(), HasSubstr("output \"y\" at [1,2]: got "));
}

TEST(CompareTest, JudgesInputsAfterTheRun) {
  const Graph graph = Parse("graph(w: int32, g: int32) { AssignAdd(w, g) }");
  const Reference reference = Evaluate(graph, Tensors("int32(1), int32(2)")).value();
  EXPECT_TRUE(Compare(reference, {}, Tensors("int32(3), int32(2)"))->ok());
  EXPECT_EQ(Compare(reference, {}, Tensors("int32(1), int32(2)"))->worst->tensor, "input \"w\"");
  EXPECT_EQ(Compare(reference, {}, Tensors("int32(3), int32(0)"))->worst->tensor, "input \"g\"");
  EXPECT_THAT(Compare(reference, {}, Tensors("int32(3), 2")).status().message(),
              HasSubstr("not int32"));
}

TEST(EvaluateTest, RefusesInputsThatContradictTheGraph) {
  const Graph graph = Parse("graph(x: float32[n], i: int32[2*n]) { y = Gather(x, i); return y }");
  const auto run = [&](const std::string& inputs) {
    return Evaluate(graph, Tensors(inputs)).status();
  };
  EXPECT_THAT(run("float32[2](1), int32[4](1)"), IsOk());
  EXPECT_THAT(run("float32[2](1), int32[4](2)").message(), HasSubstr("\"y\": Gather: index 2 "));
  EXPECT_THAT(run("float32[2](1), int32[4](-1)").message(), HasSubstr("out of range"));
  EXPECT_THAT(run("float32[2](1), int32[5](1)").message(), HasSubstr("4 is not 5"));
  EXPECT_THAT(run("float32[2](1), int64[4](1)").message(), HasSubstr("not int32[2*n]"));
  EXPECT_THAT(run("float32[2](1)").message(), HasSubstr("the graph has 2"));
}

TEST(EvaluateTest, SymbolicSizesGiveWhatNumbersGive) {
  const std::string body = R"(]) {
    return ReduceMean(x, axis=0), Tile(x, multiples=[2,1]), Softmax(x, axis=0),
        StridedSlice(x, begin=1, end=-1, strides=2), StridedSlice(x, begin=-2, end=-9, strides=-3)
  })";
  const Graph symbolic = Parse("graph(x: float32[n,3" + body);
  for (const int n : {0, 1, 2, 7, 17}) {
    const std::vector<Tensor> inputs = RandomInputs(symbolic, n, {{"n", n}}).value();
    const Reference fixed =
        Evaluate(Parse(absl::StrCat("graph(x: float32[", n, ",3", body)), inputs).value();
    EXPECT_THAT(Compare(fixed, Values(Evaluate(symbolic, inputs).value()), {})->ToStatus(), IsOk());
  }
}

TEST(RandomInputsTest, KeepAGraphMeaningful) {
  const Graph graph =
      Parse(R"(graph(table: float32[n,4], i: int32[200], v: float32[m], p: float32[k],
                                     h: float16[300000], labels: int64[50]) {
    root = Fused(v) graph(v: float32[m]) { return Sqrt(Add(Mul(v, 0.9), 0.001)) }
    return Gather(table, i), root, Log(Add(p, Concat(v, v))), Reshape(v, shape=[-1,7]),
        ReduceSum(Abs(h)), Log(ReduceSum(OneHot(labels, 1.0, 0.0, depth=3), axis=1))
  })");
  for (const int seed : {1, 2, 3}) {
    const absl::StatusOr<Reference> reference = Evaluate(graph, RandomInputs(graph, seed).value());
    ASSERT_THAT(reference, IsOk());
    for (const Tensor& output : Values(*reference)) {
      for (int i = 0; i < output.elements(); ++i) ASSERT_TRUE(std::isfinite(output.GetReal(i)));
    }
  }
}

TEST(RandomInputsTest, FollowTheSeedAndTheSizes) {
  const Graph graph =
      Parse("graph(x: bfloat16[n,64], y: complex64[n+1]) { require n == 4*(n//4) }");
  const auto bytes = [&](int seed) {
    return std::string(RandomInputs(graph, seed, {{"n", 8}})->at(0).bytes());
  };
  EXPECT_EQ(bytes(1).size(), 8 * 64 * 2);
  EXPECT_EQ(bytes(1), bytes(1));
  EXPECT_NE(bytes(1), bytes(2));
  EXPECT_THAT(RandomInputs(graph, 1, {{"n", 9}}).status().message(), HasSubstr("9 is not 8"));
}

}  // namespace
}  // namespace kiln
