// The numeric contract of docs/numerics.md, fault by fault. Expected values are written out, so
// these tests hold the reference evaluator to the contract as well as the compiled code.

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "compiler/reference/evaluate.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/cpu/threads.h"
#include "tests/conformance/execute.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;
using Numbers = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInt32Min = -2147483648.0;

// Each input and each expected output is a pattern that repeats to fill its tensor. In the graph,
// `N` stands for each of `lengths` in turn.
struct Case {
  std::string graph;
  std::vector<Numbers> inputs;
  std::vector<Numbers> outputs;
  double tolerance = 0;
  std::vector<int> lengths = {1, 7, 17, 1025};
};

Tensor Fill(const TensorType& type, const Numbers& pattern) {
  Tensor tensor = Tensor::Allocate(type).value();
  for (int64_t i = 0; i < tensor.elements(); ++i) tensor.SetReal(i, pattern[i % pattern.size()]);
  return tensor;
}

Graph WithConstantInputs(const Graph& graph, const std::vector<Tensor>& inputs) {
  Builder b;
  std::vector<Value> values;
  for (const Node& node : graph.nodes) {
    std::vector<Value> operands;
    for (NodeId operand : node.operands) operands.push_back(values[operand]);
    values.push_back(node.op == Op::kInput ? b.Constant(inputs[values.size()])
                                           : b.Copy(node, operands));
  }
  for (const Graph::Output& output : graph.outputs) b.Output(values[output.value]);
  return std::move(b).Finish().value();
}

std::vector<Setting> Settings(bool on_all_targets) {
  std::vector<Setting> settings = {{.flags = "--opt_level=0"}, {}};
  if (!on_all_targets) return settings;
  for (Target target : TestableTargets()) settings.push_back({target, "", /*one_kernel=*/true});
  return settings;
}

void ExpectOutputs(const std::vector<Tensor>& outputs, const Case& test) {
  ASSERT_EQ(outputs.size(), test.outputs.size());
  for (int k = 0; k < outputs.size(); ++k) {
    for (int64_t i = 0; i < outputs[k].elements(); ++i) {
      const double got = outputs[k].GetReal(i);
      const double want = test.outputs[k][i % test.outputs[k].size()];
      const bool agrees = std::isnan(want) ? std::isnan(got)
                          : test.tolerance > 0
                              ? std::abs(got - want) <= test.tolerance
                              : got == want && std::signbit(got) == std::signbit(want);
      ASSERT_TRUE(agrees) << "output " << k << "[" << i << "] is " << got << ", not " << want;
    }
  }
}

absl::StatusOr<Outcome> Execute(const Graph& graph, const std::vector<Tensor>& inputs,
                                const Setting& setting = {}) {
  const absl::StatusOr<LoadedProgram> program = CompileAndLoad(graph, setting);
  return program.ok() ? LaunchGuarded(*program, inputs) : program.status();
}

void ExpectEverywhere(const Graph& graph, const std::vector<Tensor>& inputs, const Case& test,
                      bool on_all_targets) {
  std::vector<Tensor> evaluated;
  const Reference reference = Evaluate(graph, inputs).value();
  for (const Reference::Result& result : reference.outputs) evaluated.push_back(result.value);
  ExpectOutputs(evaluated, test);
  for (const Setting& setting : Settings(on_all_targets)) {
    SCOPED_TRACE(setting.ToString());
    const absl::StatusOr<Outcome> outcome = Execute(graph, inputs, setting);
    ASSERT_TRUE(outcome.ok()) << outcome.status();
    ExpectOutputs(outcome->outputs, test);
  }
}

// With the values as inputs and as constants, evaluated, unfused, fused and on every target.
void Expect(const Case& test) {
  for (int length : test.lengths) {
    const std::string text = absl::StrReplaceAll(test.graph, {{"[N", absl::StrCat("[", length)}});
    SCOPED_TRACE(text.substr(0, 300));
    const absl::StatusOr<Graph> graph = ParseGraph(text);
    ASSERT_TRUE(graph.ok()) << graph.status();
    std::vector<Tensor> inputs;
    for (NodeId id = 0; id < graph->input_count; ++id) {
      inputs.push_back(Fill((*graph)[id].type.tensor, test.inputs[id % test.inputs.size()]));
    }
    ExpectEverywhere(*graph, inputs, test, /*on_all_targets=*/true);
    ExpectEverywhere(WithConstantInputs(*graph, inputs), {}, test, /*on_all_targets=*/false);
    if (text == test.graph) break;
  }
}

TEST(NumericsTest, AlphaSurvivesLowering) {
  Expect({"graph(x: float32[N], y: float32[N]) { return AddExt(x, y, 2), SubExt(x, y, 2) }",
          {{1, 2}, {10, 20}},
          {{21, 42}, {-19, -38}}});
  Expect({"graph(x: float32[N], y: float32[N], alpha: float32[]) { return AddExt(x, y, alpha) }",
          {{1, 2}, {10, 20}, {0.5}},
          {{6, 12}}});
}

TEST(NumericsTest, IntegerAlphaIsExact) {
  Expect({R"(graph(x: int64[N], y: int64[N]) {
               return Sub(AddExt(x, y, 9007199254740993), 9007199254740992)
             })",
          {{0}, {1}},
          {{1}}});
}

TEST(NumericsTest, NanIsNeverDropped) {
  Expect({"graph(x: float32[N]) { return ReLU(x), Maximum(1, x), Minimum(x, 1) }",
          {{kNan}},
          {{kNan}, {kNan}, {kNan}}});
  // The pattern is one longer than a row, so each row has its NaN in another place.
  Numbers diagonal(34, 1);
  diagonal[0] = kNan;
  Expect({R"(graph(x: float32[33,33]) {
               return ReduceMax(x, axis=[1]), ReduceMin(x, axis=[1]), ReduceMax(x, axis=[0])
             })",
          {diagonal},
          {{kNan}, {kNan}, {kNan}}});
}

TEST(NumericsTest, SignedZerosKeepTheirSigns) {
  Expect({"graph(x: float32[N]) { return Div(1, Add(x, 0.0)), Sub(x, 0.0), Sub(0.0, Neg(x)) }",
          {{-0.0}},
          {{kInf}, {-0.0}, {0.0}}});
  Expect({"graph(x: float32[N]) { return Div(1, Mul(x, 0.0)), Div(1, Mul(x, -0.0)) }",
          {{1}},
          {{kInf}, {-kInf}}});
}

TEST(NumericsTest, IdentitiesOfRealNumbersAreNotAssumed) {
  Expect({"graph(x: float32[N]) { return Sub(x, x), Mul(x, 0), Div(x, x), Add(x, Neg(x)) }",
          {{kInf, -kInf}},
          {{kNan}, {kNan}, {kNan}, {kNan}}});
}

TEST(NumericsTest, OverflowShows) {
  Expect({"graph(x: float32[N]) { return Log(Exp(x)) }", {{89}}, {{kInf}}});
  Expect({"graph(x: float32[N]) { return Sqrt(Mul(x, x)) }", {{1e30}}, {{kInf}}});
}

TEST(NumericsTest, NarrowingCastsStay) {
  Expect({"graph(x: float32[N]) { return Cast(Cast(x, dst_type=float16), dst_type=float32) }",
          {{2049, 70000, 1e-8}},
          {{2048, kInf, 0}}});
  Expect({"graph(x: float32[N]) { return Cast(Cast(x, dst_type=bfloat16), dst_type=float32) }",
          {{257, 259}},
          {{256, 260}}});
}

TEST(NumericsTest, HalfArithmeticInAKernelIsInFloat32) {
  Expect({R"(graph(x: float16[N]) {
               return Fused(x) graph(p: float16[N]) { return Div(Mul(p, p), p) }
             })",
          {{1000}},
          {{1000}}});
}

TEST(NumericsTest, SumsAccumulateWidely) {
  Expect({"graph(x: float16[4096,2]) { return ReduceSum(x, axis=[0]) }", {{1}}, {{4096}}});
  // A plain float32 loop loses every small term after the first large one.
  Numbers spike(1 << 20, 5e-8);
  spike[0] = 1;
  const double sum = 1 + 5e-8 * (spike.size() - 1);
  Expect({"graph(x: float32[1048576]) { return ReduceSum(x, axis=[0]) }", {spike}, {{sum}}, 1e-5});
  for (const auto& [shape, axis] :
       {std::pair("[16,65536]", 1), {"[65536,16]", 0}, {"[8192,128]", 0}}) {
    Expect(
        {absl::StrCat("graph(x: float32", shape, ") { return ReduceMean(x, axis=[", axis, "]) }"),
         {{0.1}},
         {{0.1}},
         1e-6});
  }
}

TEST(NumericsTest, BitsDoNotDependOnTheNumberOfThreads) {
  const Graph graph = ParseGraph(R"(graph(x: float32[1000,1003]) {
    return ReduceSum(x, axis=[0]), ReduceSum(x, axis=[1]), ReduceSum(x, axis=[0,1]), Softmax(x, axis=0)
  })")
                          .value();
  const std::vector<Tensor> inputs = {
      Fill(graph[0].type.tensor, {0.1, -3.7, 1e-3, 5.9, 2.3, -1, 7})};
  const auto run = [&](int threads) {
    const ScopedTeamSize team(threads);
    std::string bytes;
    const Outcome outcome = Execute(graph, inputs).value();
    for (const Tensor& output : outcome.outputs) bytes += output.bytes();
    return bytes;
  };
  for (int threads : {2, 3, 7}) EXPECT_TRUE(run(threads) == run(1)) << threads;
}

TEST(NumericsTest, IntegerDivisionNeverTraps) {
  Expect({R"(graph(x: int32[N], y: int32[N]) {
               return Div(x, y), FloorDiv(x, y), Mod(x, y), FloorMod(x, y)
             })",
          {{kInt32Min, 7}, {-1, 0}},
          {{kInt32Min, 0}, {kInt32Min, 0}, {0}, {0}}});
}

TEST(NumericsTest, FloorDiffersFromTruncation) {
  for (const char* type : {"int8", "int32", "int64", "float16", "float32", "float64"}) {
    Expect({absl::StrCat("graph(x: ", type, "[N], y: ", type,
                         "[N]) { return FloorDiv(x, y), FloorMod(x, y), Mod(x, y) }"),
            {{-7, 7}, {2, -2}},
            {{-4, -4}, {1, -1}, {-1, 1}},
            0,
            {1, 17}});
  }
}

TEST(NumericsTest, IntegersWrapInsideAFusion) {
  Expect({"graph(x: uint8[N]) { return Cast(Add(x, x), dst_type=int16) }", {{128}}, {{0}}});
}

TEST(NumericsTest, ANarrowedTailStaysWithinItsTensor) {
  Expect({"graph(x: uint16[N]) { return Div(x, x), Cast(x, dst_type=int8) }", {{7}}, {{1}, {7}}});
}

TEST(NumericsTest, EmptyAxesAreOrdinary) {
  Expect(
      {"graph(x: float32[N,0]) { return ReduceSum(Exp(x), axis=[1]), Exp(x) }", {{1}}, {{0}, {0}}});
}

TEST(NumericsTest, AReducedAxisIsNotKeptForBroadcasting) {
  Expect({"graph(x: float32[2,2]) { return Sub(x, ReduceSum(x, axis=[1], keep_dims=false)) }",
          {{1, 2, 3, 4}},
          {{-2, -5, 0, -3}}});
}

// Too large for the evaluator, and for the unfused graph's temporary.
TEST(NumericsTest, IndicesHave64Bits) {
  const Graph graph = ParseGraph(R"(graph(a: int8[65537,1], b: int8[1,32768]) {
    return ReduceMax(Add(a, b), axis=[0,1])
  })")
                          .value();
  const std::vector<Tensor> inputs = {Fill(graph[0].type.tensor, {0}),
                                      Fill(graph[1].type.tensor, {0})};
  inputs[0].SetInteger(65536, 1);
  inputs[1].SetInteger(32767, 2);
  EXPECT_EQ(Execute(graph, inputs).value().outputs[0].GetInteger(0), 3);
}

TEST(NumericsTest, AnIndexOutOfRangeFailsTheLaunch) {
  for (const char* data : {"[5]", "[5,40]"}) {
    const Graph graph = ParseGraph(absl::StrCat("graph(x: float32", data,
                                                ", i: int64[19]) { return Gather(x, i, axis=0) }"))
                            .value();
    for (const Setting& setting : Settings(/*on_all_targets=*/true)) {
      for (double stray : {5.0, -1.0, 4294967296.0}) {
        const Tensor indices = Fill(graph[1].type.tensor, {4});
        indices.SetReal(18, stray);
        EXPECT_THAT(
            Execute(graph, {Fill(graph[0].type.tensor, {1}), indices}, setting).status().message(),
            HasSubstr("out of range"));
      }
    }
  }
}

TEST(NumericsTest, FusionMakesNoCycle) {
  Expect({R"(graph(x: float32[N], y: float32[N]) {
               a = Neg(x)
               b = Abs(y)
               return Add(a, Mul(b, 1, keep_basic=true)), Mul(b, Mul(a, 1, keep_basic=true))
             })",
          {{1}, {-2}},
          {{1}, {-2}}});
}

TEST(NumericsTest, NoOutputIsSwallowed) {
  Expect({"graph(x: float32[N]) { t = Add(x, 1)\n return ReLU(t) as y, t, t as again, x }",
          {{-3, 2}},
          {{0, 3}, {-2, 3}, {-2, 3}, {-3, 2}}});
}

TEST(NumericsTest, VarianceDoesNotCancel) {
  Expect({R"(graph(x: float32[N,4], gamma: float32[4], beta: float32[4]) {
               y, mean, variance = LayerNorm(x, gamma, beta)
               return y
             })",
          {{80000, 80001, 80002, 80003}, {1}, {0}},
          {{-1.3416, -0.4472, 0.4472, 1.3416}},
          1e-3});
}

TEST(NumericsTest, SoftmaxTakesAMask) {
  Numbers row(4096, -kInf), probabilities(4096, 0);
  row.back() = 0;
  probabilities.back() = 1;
  Expect({"graph(x: float32[N,4096]) { return Softmax(x, axis=-1) }",
          {row},
          {probabilities},
          0,
          {1, 7}});
}

TEST(NumericsTest, KernelsOfOneArityStayApart) {
  Expect({R"(graph(a: float32[N], b: float32[N]) {
               first = Fused(a, b) graph(p: float32[N], q: float32[N]) { return Mul(Add(p, q), p) }
               second = Fused(a, b) graph(p: float32[N], q: float32[N]) { return Mul(Sub(p, q), q) }
               return first, second
             })",
          {{3}, {2}},
          {{15}, {2}}});
}

TEST(NumericsTest, AKernelTakesAnyNumberOfTensors) {
  for (int count : {11, 12, 13, 207}) {
    std::vector<std::string> names;
    for (int i = 0; i < count; ++i) names.push_back(absl::StrCat("x", i));
    Expect({absl::StrCat("graph(", absl::StrJoin(names, ": float32[N], "),
                         ": float32[N]) { return AddN(", absl::StrJoin(names, ", "), ") }"),
            {{1, 2}},
            {{1.0 * count, 2.0 * count}},
            0,
            {17}});
  }
}

}  // namespace
}  // namespace kiln
