// Whole plans of chosen graphs.

#include <algorithm>
#include <string>
#include <vector>

#include "compiler/info/reader.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/text.h"
#include "compiler/plan.h"
#include "examples/transformer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

constexpr Target kTarget = Target::kAvx2;

Graph Canon(const absl::StatusOr<Graph>& graph) {
  return Canonicalize(Functionalize(graph.value()).value()).graph;
}

Plan PlanOf(const absl::StatusOr<Graph>& graph, std::string_view flags = "") {
  return PlanGraph(Canon(graph), kTarget, ParseFlags(flags)).value();
}

int LaunchesWithoutMatMul(const Plan& plan) {
  return std::ranges::count_if(plan.program.launches(), [&](const v1::Launch& launch) {
    return std::ranges::count(plan.kernels[launch.kernel()].body.nodes, Op::kMatMul, &Node::op) ==
           0;
  });
}

TEST(Transformer, NeedsAQuarterOfTheLaunches) {
  for (const Dim& batch : {Dim(8), Dim::Symbol("batch")}) {
    const absl::StatusOr<Graph> step = TransformerStep({.layers = 12, .batch = batch});
    EXPECT_LE(4 * LaunchesWithoutMatMul(PlanOf(step)),
              LaunchesWithoutMatMul(PlanOf(step, "--opt_level=0")));
  }
}

TEST(Transformer, MoreLayersNeedNoMoreKernels) {
  EXPECT_EQ(PlanOf(TransformerStep({.layers = 24})).kernels.size(),
            PlanOf(TransformerStep({.layers = 12})).kernels.size());
}

TEST(Transformer, UpdatesEveryWeightInPlace) {
  const Plan plan = PlanOf(TransformerStep({.layers = 3}));
  for (const PlannedKernel& kernel : plan.kernels) {
    EXPECT_GT(kernel.body.size(), kernel.body.input_count) << "a copy";
  }
}

TEST(Plan, AKernelInfoFileIsOneLaunchOnItsOwnTensors) {
  const Graph body = Canon(ParseGraph(R"(graph(p: float32[8], unused: int8[2], g: float32[8]) {
    next = Sub(p, g)
    update p = next
    return Exp(g), next, next, g })"));
  for (const char* flags :
       {"", "--opt_level=0", "--composite_op_limit_size=1 --enable_ge_limits"}) {
    const Plan plan = PlanOf(ReadKernelInfo(WriteKernelInfo(body, kTarget).json), flags);
    ASSERT_THAT(plan.program.launches(), SizeIs(1));
    EXPECT_THAT(plan.program.launches(0).buffers(), ElementsAre(0, 1, 2, 3, 4, 5, 6));
    EXPECT_THAT(plan.program.outputs(), SizeIs(5));
    EXPECT_THAT(plan.program.updated_inputs(), ElementsAre(0));
    EXPECT_EQ(plan.kernels[0].digest, Digest(body));
  }
}

TEST(Plan, MapsSymbolsAndKeepsConstraints) {
  const Plan plan = PlanOf(ParseGraph(R"(graph(a: float32[m], b: float32[n], c: float32[k]) {
    unused = Add(b, c)
    return Exp(a), Exp(c) })"));
  EXPECT_THAT(plan.kernels, SizeIs(1));
  ASSERT_THAT(plan.program.launches(), SizeIs(2));
  EXPECT_THAT(plan.program.launches(0).symbols(), ElementsAre("s0"));
  EXPECT_THAT(plan.program.launches(1).symbols(), ElementsAre(::testing::AnyOf("s1", "s2")));
  EXPECT_THAT(plan.program.constraints(), SizeIs(1));
}

TEST(Plan, TemporariesLiveFromWriterToLastReader) {
  const Plan plan = PlanOf(ParseGraph("graph(x: float32[n]) { e = Exp(x)  return Add(Log(e), e) }"),
                           "--opt_level=0");
  ASSERT_THAT(plan.program.temporaries(), SizeIs(2));
  const v1::Temporary& e = plan.program.temporaries(0);
  EXPECT_EQ(e.bytes(), (Dim::Symbol("s0") * 4).ToString());
  EXPECT_EQ(e.first_use(), 0);
  EXPECT_EQ(e.last_use(), 2);
  EXPECT_THAT(plan.program.launches(2).origins(), ElementsAre(3));
  EXPECT_EQ(plan.program.graph().nodes(2).op(), "Add");
  EXPECT_EQ(plan.program.graph().nodes(2).name(), "launch2");
}

TEST(Plan, SplitsARejectedKernelDownToTheOpAtFault) {
  const Graph graph = Canon(ParseGraph("graph(x: float32[8]) { return Log(Erf(Exp(Tanh(x)))) }"));
  std::vector<RejectedKernel> rejected;
  for (const size_t launches : {1, 2, 3}) {
    const Plan plan = PlanGraph(graph, kTarget, {}, rejected).value();
    EXPECT_THAT(plan.program.launches(), SizeIs(launches));
    EXPECT_THAT(
        plan.program.warnings(),
        ::testing::AllOf(SizeIs(rejected.size()), ::testing::Each(HasSubstr("rejected: no Erf"))));
    for (const PlannedKernel& kernel : plan.kernels) {
      if (std::ranges::count(kernel.body.nodes, Op::kErf, &Node::op))
        rejected.push_back({kernel.digest, "no Erf"});
    }
  }
  const absl::Status status = PlanGraph(graph, kTarget, {}, rejected).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_EQ(status.message(), "node %3 (Erf): cannot be compiled for cpu-avx2: no Erf");
}

TEST(Plan, ACustomNodeNeedsItsBody) {
  const Graph graph =
      Canon(ParseGraph("graph(x: float32[8]) { y: (float32[8]) = Custom(x)  return y }"));
  EXPECT_THAT(PlanGraph(graph, kTarget, {}).status().message(),
              HasSubstr("node %1 (Custom): a Custom node needs its body"));
}

}  // namespace

}  // namespace kiln
