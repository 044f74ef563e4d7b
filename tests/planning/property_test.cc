// What holds for the plan of any graph. Set KILN_CASES to try more than the quick set.

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/reader.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/text.h"
#include "compiler/passes/cost.h"
#include "compiler/plan.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/random_inputs.h"
#include "examples/transformer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/conformance/generator.h"

namespace kiln {
namespace {

constexpr Target kTarget = Target::kAvx2;

Graph ReadBack(const PlannedKernel& kernel, std::span<const Dim> symbols = {}) {
  return ReadKernelInfo(WriteKernelInfo(kernel.body, kTarget).json, symbols).value();
}

void ExpectBuffersAreSound(const Plan& plan) {
  const v1::Program& program = plan.program;
  const int first_temporary = program.inputs_size() + program.outputs_size();
  std::set<int> written;
  for (int i = 0; i < program.launches_size(); ++i) {
    const auto& buffers = program.launches(i).buffers();
    const Graph& body = plan.kernels[program.launches(i).kernel()].body;
    ASSERT_EQ(buffers.size(), body.input_count + body.outputs.size());
    for (int slot = 0; slot < buffers.size(); ++slot) {
      const int buffer = buffers[slot];
      if (slot < body.input_count) {
        EXPECT_TRUE(buffer < program.inputs_size() || written.contains(buffer));
      } else {
        EXPECT_TRUE(buffer >= program.inputs_size() && written.insert(buffer).second);
      }
      if (buffer < first_temporary) continue;
      EXPECT_LE(program.temporaries(buffer - first_temporary).first_use(), i);
      EXPECT_GE(program.temporaries(buffer - first_temporary).last_use(), i);
    }
    for (const Graph::Update& update : body.updates) {
      EXPECT_EQ(std::ranges::count(buffers, buffers[update.input]), 1);
      EXPECT_THAT(program.updated_inputs(), ::testing::Contains(buffers[update.input]));
    }
  }
}

void ExpectWithinLimits(const Plan& plan, const Flags& flags) {
  const Graph graph = FromProto(plan.program.graph()).value();
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kCustom) continue;
    EXPECT_TRUE(KernelSize::Of(plan.kernels[node.attributes.Int("kernel")].body)
                    .Within(KernelSize::Limit(flags)));
  }
}

void ExpectKernelsReadBack(const Plan& plan, const Flags& flags) {
  for (const PlannedKernel& kernel : plan.kernels) {
    const Graph graph = Canonicalize(Functionalize(ReadBack(kernel)).value()).graph;
    const Plan again = PlanGraph(graph, kTarget, flags).value();
    ASSERT_EQ(again.program.launches_size(), 1) << ToText(kernel.body);
    EXPECT_EQ(ToText(again.kernels[0].body), ToText(kernel.body));
  }
}

// The planned graph, with each Custom node's body taken from its kernel info.
Graph WithBodies(const Plan& plan) {
  const auto restore = [&](Builder& b, const Node& node, absl::Span<const Value> operands) {
    if (node.op != Op::kCustom) return b.Copy(node, operands);
    const Graph file =
        ReadBack(plan.kernels[node.attributes.Int("kernel")], node.attributes.Dims("symbols"));
    return b.Copy(*std::ranges::find(file.nodes, Op::kFused, &Node::op), operands);
  };
  return Rewrite(FromProto(plan.program.graph()).value(), restore).value();
}

std::vector<Tensor> Values(const std::vector<Reference::Result>& results) {
  std::vector<Tensor> values;
  for (const Reference::Result& result : results) values.push_back(result.value);
  return values;
}

void ExpectSameResults(const Plan& plan, const RandomCase& source, const Reference& want) {
  const absl::StatusOr<Reference> got = Evaluate(WithBodies(plan), source.inputs);
  ABSL_ASSERT_OK(got);
  ABSL_EXPECT_OK(Compare(want, Values(got->outputs), Values(got->inputs)).value().ToStatus());
}

// As if the back end took no kernel of several ops.
Plan RejectingAll(const Graph& graph) {
  for (std::vector<RejectedKernel> rejected;;) {
    Plan plan = PlanGraph(graph, kTarget, {}, rejected).value();
    const size_t known = rejected.size();
    for (const PlannedKernel& kernel : plan.kernels) {
      if (KernelSize::Of(kernel.body).ops > 1) rejected.push_back({kernel.digest, "too large"});
    }
    if (rejected.size() == known) return plan;
  }
}

TEST(Plan, KeepsTheResultsOfATrainingStep) {
  RandomCase source = {
      TransformerStep(
          {.layers = 2, .batch = 2, .sequence = 3, .hidden = 4, .heads = 2, .classes = 5})
          .value()};
  source.inputs = RandomInputs(source.graph, 1).value();
  for (Tensor& input : source.inputs) {
    if (input.type().rank() == 0) input.SetReal(0, 0.5);
  }
  const Reference want = Evaluate(source.graph, source.inputs).value();
  const Graph graph = Canonicalize(Functionalize(source.graph).value()).graph;
  for (const char* text : {"", "--enable_ge_limits"}) {
    const Flags flags = ParseFlags(text);
    const Plan plan = PlanGraph(graph, kTarget, flags).value();
    ExpectBuffersAreSound(plan);
    ExpectWithinLimits(plan, flags);
    ExpectKernelsReadBack(plan, flags);
    ExpectSameResults(plan, source, want);
  }
}

TEST(Plan, KeepsItsPromisesOnRandomGraphs) {
  const char* cases = std::getenv("KILN_CASES");
  for (int seed = 0; seed < (cases ? std::atoi(cases) : 150) && !HasFailure(); ++seed) {
    const RandomCase source = GenerateCase(seed);
    const absl::StatusOr<Reference> want = Evaluate(source.graph, source.inputs);
    if (!want.ok()) continue;
    SCOPED_TRACE(absl::StrCat("seed ", seed, "\n", ToText(source.graph)));
    const Graph graph = Canonicalize(Functionalize(source.graph).value()).graph;
    for (const char* text :
         {"", "--opt_level=0", "--opt_level=1 --disable_pass=pin_symbols",
          "--composite_op_limit_size=3", "--enable_ge_limits --disable_cluster_ops=Add,Reshape"}) {
      SCOPED_TRACE(text);
      const Flags flags = ParseFlags(text);
      const absl::StatusOr<Plan> plan = PlanGraph(graph, kTarget, flags);
      ABSL_ASSERT_OK(plan);
      ExpectBuffersAreSound(*plan);
      ExpectWithinLimits(*plan, flags);
      ExpectKernelsReadBack(*plan, flags);
      ExpectSameResults(*plan, source, *want);
    }
    SCOPED_TRACE("rejecting all");
    const Plan pieces = RejectingAll(graph);
    ExpectBuffersAreSound(pieces);
    ExpectSameResults(pieces, source, *want);
  }
}

}  // namespace

}  // namespace kiln
