// The conformance suite's cases, on the reference evaluator and on every CPU target.

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/conformance/cases.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/random_inputs.h"
#include "gtest/gtest.h"
#include "runtime/cpu/threads.h"
#include "tests/conformance/execute.h"

namespace kiln {
namespace {

using conformance::Case;
using Tensors = std::vector<Tensor>;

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

absl::StatusOr<Tensors> Execute(const Graph& graph, const Tensors& inputs,
                                const Setting& setting = {}) {
  ABSL_ASSIGN_OR_RETURN(const LoadedProgram program, CompileAndLoad(graph, setting));
  ABSL_ASSIGN_OR_RETURN(const Outcome outcome, LaunchGuarded(program, inputs));
  return outcome.outputs;
}

absl::StatusOr<Tensors> Evaluated(const Graph& graph, const Tensors& inputs) {
  ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(graph, inputs));
  Tensors outputs;
  for (const Reference::Result& result : reference.outputs) outputs.push_back(result.value);
  return outputs;
}

void ExpectEverywhere(const Graph& graph, const Tensors& inputs, const Case& test,
                      bool on_all_targets) {
  EXPECT_EQ(test.Judge(Evaluated(graph, inputs)).status(), absl::OkStatus());
  for (const Setting& setting : Settings(on_all_targets)) {
    EXPECT_EQ(test.Judge(Execute(graph, inputs, setting)).status(), absl::OkStatus())
        << setting.ToString();
  }
}

// With the values as inputs and as constants, evaluated, unfused, fused and on every target.
TEST(NumericsTest, EveryCaseHolds) {
  for (const Case& test : conformance::Cases()) {
    for (const int length : test.LengthsThatMatter()) {
      SCOPED_TRACE(absl::StrCat(test.rule, ", with N = ", length, ": ", test.text.substr(0, 300)));
      const Graph graph = test.GraphAt(length);
      const Tensors inputs = test.InputsAt(length);
      if (test.is_huge) {
        EXPECT_EQ(test.Judge(Execute(graph, inputs)).status(), absl::OkStatus());
        continue;
      }
      ExpectEverywhere(graph, inputs, test, /*on_all_targets=*/true);
      ExpectEverywhere(WithConstantInputs(graph, inputs), {}, test, /*on_all_targets=*/false);
    }
  }
}

TEST(NumericsTest, NoCaseAcceptsWrongValues) {
  for (const Case& test : conformance::Cases()) {
    const Graph graph = test.GraphAt(test.lengths.back());
    Tensors wrong;
    for (const Graph::Output& output : graph.outputs) {
      const Tensor& tensor =
          wrong.emplace_back(Tensor::Allocate(graph[output.value].type.tensor).value());
      if (tensor.elements() > 0) tensor.SetReal(tensor.elements() - 1, 99);
    }
    EXPECT_FALSE(test.Judge(wrong).ok()) << test.rule;
  }
}

TEST(NumericsTest, AKernelMayLeaveASymbolUnused) {
  const Graph graph = ParseGraph(R"(graph(x: float32[n], empty: float32[0]) {
    return Mul(empty, Cast(DimValue(value=[n]), dst_type=float32))
  })")
                          .value();
  const Tensors inputs = {Tensor::Allocate({DType::kFloat32, {3}}).value(),
                          Tensor::Allocate({DType::kFloat32, {0}}).value()};
  EXPECT_EQ(Execute(graph, inputs).status(), absl::OkStatus());
}

// Whether the graph computes what the evaluator does, on random inputs.
absl::Status AgreesWithEvaluator(const std::string& text, const SymbolSizes& sizes = {},
                                 const Setting& setting = {}) {
  ABSL_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(text));
  ABSL_ASSIGN_OR_RETURN(const Tensors inputs, RandomInputs(graph, /*seed=*/1, sizes));
  ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(graph, inputs));
  ABSL_ASSIGN_OR_RETURN(const LoadedProgram program, CompileAndLoad(graph, setting));
  ABSL_ASSIGN_OR_RETURN(const Outcome outcome, LaunchGuarded(program, inputs));
  ABSL_ASSIGN_OR_RETURN(const Comparison comparison,
                        Compare(reference, outcome.outputs, outcome.inputs));
  return comparison.ToStatus();
}

// With R and C as constants, and then as symbols.
void ExpectOnEveryTarget(const std::string& text, int64_t rows, int64_t columns) {
  const std::string fixed = absl::StrReplaceAll(
      text, {{"R,", absl::StrCat(rows, ",")}, {"C]", absl::StrCat(columns, "]")}});
  for (Target target : TestableTargets()) {
    SCOPED_TRACE(absl::StrCat(Name(target), ": ", fixed));
    const Setting setting = {target, "", /*one_kernel=*/true};
    EXPECT_EQ(AgreesWithEvaluator(fixed, {}, setting), absl::OkStatus());
    EXPECT_EQ(AgreesWithEvaluator(text, {{"R", rows}, {"C", columns}}, setting), absl::OkStatus());
  }
}

TEST(NumericsTest, RowsComeOutRightInBatchesOfAnySize) {
  for (const auto& [rows, columns] : {std::pair(37, 3), {33, 49}, {9, 500}, {5, 3100}}) {
    ExpectOnEveryTarget(R"(graph(x: float32[R,C], scale: float32[R,1]) {
      return Mul(Softmax(x, axis=1), scale), Argmax(x, axis=1)
    })",
                        rows, columns);
  }
}

TEST(NumericsTest, RowsMayComeFromATransposedOperand) {
  ExpectOnEveryTarget(R"(graph(x: float32[R,C], y: float32[R,C]) {
    return Softmax(Add(Transpose(x, perm=[1,0]), Reshape(y, shape=[-1,37])), axis=1)
  })",
                      37, 50);
}

TEST(NumericsTest, SmallStridesTouchOnlyTheirOwnElements) {
  for (const int columns : {2, 3, 4, 7}) {
    ExpectOnEveryTarget(R"(graph(x: float32[R,C], scale: float32[R,1], small: int8[R,C]) {
      return Tanh(Mul(x, scale)), Transpose(small, perm=[1,0])
    })",
                        64, columns);
  }
}

TEST(NumericsTest, RowsThatAreNotAlignedStreamRight) {
  EXPECT_EQ(AgreesWithEvaluator("graph(x: float64[r,1], y: float64[c]) { return Add(x, y) }",
                                {{"r", 1051}, {"c", 4001}}),
            absl::OkStatus());
}

TEST(NumericsTest, NeighbouringWindowsEachFindTheirOwnMaximum) {
  EXPECT_EQ(AgreesWithEvaluator(R"(graph(x: float32[2,3,5,45]) {
              y = MaxPool(x, kernel_size=3, strides=2, pad_list=1)
              return MaxPoolWithArgmax(x, kernel_size=3, strides=2, dilation=[1,2], pad_list=1),
                MaxPoolGrad(x, y, y, kernel_size=3, strides=2, pad_list=1)
            })"),
            absl::OkStatus());
}

TEST(NumericsTest, ScattersAddRightAtEveryWidthAndDensity) {
  for (const int64_t width : {1, 3, 16, 300}) {
    for (const auto& [rows, picks] : {std::pair(5, 9), {5, 500}, {2000, 200}, {3, 0}}) {
      EXPECT_EQ(AgreesWithEvaluator(R"(graph(x: float32[2,r,w], i: int64[2,p], u: float32[2,p,w]) {
                  update x = ScatterAdd(x, i, u, axis=1, batch_dims=1)
                  return ScatterAdd(x, i, u, axis=1, batch_dims=1)
                })",
                                    {{"r", rows}, {"p", picks}, {"w", width}}),
                absl::OkStatus())
          << rows << " " << picks << " " << width;
    }
  }
}

TEST(NumericsTest, WindowsTakeChannelsLastAndAnyImageSize) {
  const std::string text = R"(graph(image: float32[n,h,w,20], f: float32[20,20,3,3]) {
    x = Transpose(image, perm=[0,3,1,2])
    y = MaxPool(image, kernel_size=3, strides=2, pad_mode="SAME", format="NHWC")
    z = AvgPool(x, kernel_size=3, strides=2, pad_list=1, ceil_mode=true, count_include_pad=true)
    return y, z, MaxPoolWithArgmax(x, kernel_size=2, dilation=2),
           MaxPoolGrad(image, y, y, kernel_size=3, strides=2, pad_mode="SAME", format="NHWC"),
           AvgPoolGrad(x, z, z, kernel_size=3, strides=2, pad_list=1, ceil_mode=true),
           Conv2DBackpropInput(x, f, pad_list=1, shape=[n,20,h,w]),
           Conv2DBackpropFilter(x, x, pad_list=1, shape=[20,20,3,3]),
           ConvTranspose(x, f, stride=2, pad_list=1, output_padding=1)
  })";
  for (const SymbolSizes& sizes :
       {SymbolSizes{{"n", 2}, {"h", 9}, {"w", 6}}, SymbolSizes{{"n", 0}, {"h", 3}, {"w", 4}}}) {
    EXPECT_EQ(AgreesWithEvaluator(text, sizes), absl::OkStatus());
  }
}

TEST(NumericsTest, PoolingsNeedNoLibrary) {
  EXPECT_EQ(AgreesWithEvaluator(R"(graph(x: float64[n,2,h,5], small: uint8[1,2,4,h,3]) {
              y = AvgPool(x, kernel_size=[3,2], strides=2, dilation=[1,2], pad_list=[1,0,3,1])
              return y, MaxPoolWithArgmax(small, kernel_size=2, strides=[2,1,1], pad_list=1),
                AvgPoolGrad(x, y, y, kernel_size=[3,2], strides=2, dilation=[1,2], pad_list=[1,0,3,1]),
                MaxPoolGrad(x, y, y, kernel_size=[3,2], strides=2, dilation=[1,2], pad_list=[1,0,3,1])
            })",
                                {{"n", 2}, {"h", 6}}),
            absl::OkStatus());
}

TEST(NumericsTest, BitsDoNotDependOnTheNumberOfThreads) {
  const Case sums = {.text = R"(graph(x: float32[N,1003]) {
    return ReduceSum(x, axis=[0]), ReduceSum(x, axis=[1]), ReduceSum(x, axis=[0,1]), Softmax(x, axis=0),
           CumSum(x, axis=0), CumSum(x, axis=1),
           ScatterAdd(x, Mod(Iota(shape=[N]), 7), x),
           ScatterAddD(x, Mod(Iota(shape=[N,1003], axis=1), 7), x, axis=1)
  })",
                     .inputs = {{0.1, -3.7, 1e-3, 5.9, 2.3, -1, 7}}};
  const Graph graph = sums.GraphAt(1000);
  const Tensors inputs = sums.InputsAt(1000);
  const auto run = [&](int threads) {
    const ScopedTeamSize team(threads);
    std::string bytes;
    const Tensors outputs = Execute(graph, inputs).value();
    for (const Tensor& output : outputs) bytes += output.bytes();
    return bytes;
  };
  for (int threads : {2, 3, 7}) EXPECT_TRUE(run(threads) == run(1)) << threads;
}

}  // namespace
}  // namespace kiln
