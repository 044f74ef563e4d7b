// Programs that go through Huawei's compiler and the server's executor to the stand-in CANN.
// KILN_SEEDS=FIRST:COUNT runs other random graphs than the quick set.

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/session.h"
#include "compiler/ir/text.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/random_inputs.h"
#include "examples/transformer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/ascend_sim/environment.h"
#include "tests/conformance/generator.h"
#include "tests/conformance/seeds.h"
#include "tests/harness/test_server.h"

namespace kiln::harness {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class ConformanceTest : public testing::Test {
 protected:
  ConformanceTest() {
    ascend_sim::EnterEnvironment();
    setenv("ASCEND_SIM_REPORT", report_.c_str(), 1);
    server_.emplace();
  }

  absl::StatusOr<Comparison> RunAndCompare(const Graph& graph, std::vector<Tensor> inputs) {
    Client& client = server_->client();
    ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(graph, inputs));
    ABSL_ASSIGN_OR_RETURN(const CompiledProgram program,
                          client.Compile({graph}, {.target = "ascend910b2"}));
    ABSL_ASSIGN_OR_RETURN(const auto session, Session::Open(client.connection(), program));
    for (int i = 0; i < inputs.size(); ++i) ABSL_RETURN_IF_ERROR(session->Upload(i, inputs[i]));
    ABSL_ASSIGN_OR_RETURN(const Session::Results results, session->Launch());
    for (const auto& [input, tensor] : results.updated_inputs) inputs[input] = tensor;
    ABSL_ASSIGN_OR_RETURN(Comparison comparison, Compare(reference, results.outputs, inputs));
    ABSL_RETURN_IF_ERROR(comparison.ToStatus());
    return comparison;
  }

  // A letter for each event so far: L for a kernel or an op, S for a wait, E for an error, X for
  // exit.
  std::string Events() const {
    std::string letters;
    for (std::string_view line : absl::StrSplit(ReadFile(report_), '\n', absl::SkipEmpty())) {
      const auto is = [&](std::string_view event) { return absl::StrContains(line, event); };
      letters += is(R"("sync")") ? 'S' : is(R"("error")") ? 'E' : is(R"("exit")") ? 'X' : 'L';
    }
    return letters;
  }

  const std::string report_ = NewFolder() + "/report";
  std::optional<TestServer> server_;
};

TEST_F(ConformanceTest, TheSelfTestPassesOnEveryDevice) {
  const Outcome outcome =
      RunKiln({"doctor", "--self-test", "--quick", "--server=" + server_->address()});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("cpu-[-a-z0-9]+: [0-9]+ passed, 0 refused"),
                                 ContainsRegex("ascend910b2: [0-9]+ passed, 1 refused"),
                                 HasSubstr("GB/s"), HasSubstr("ULP")));
}

TEST_F(ConformanceTest, TheSelfTestFailsWithoutAToolchain) {
  const Outcome outcome =
      RunKiln({"doctor", "--self-test", "--quick", "--target=ascend910b2"}, {"PATH=/usr/bin:/bin"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("FAILED"), HasSubstr("Install")));
}

TEST_F(ConformanceTest, RandomGraphsAgreeWithTheReferenceEvaluator) {
  const SeedRange seeds = SeedsToRun(/*quick_count=*/12);
  for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    const RandomCase test = GenerateCase(seed, 1000, /*on_chip=*/true);
    EXPECT_EQ(RunAndCompare(test.graph, test.inputs).status(), absl::OkStatus())
        << "seed " << seed << "\n"
        << ToText(test.graph);
  }
}

TEST_F(ConformanceTest, ATrainingStepLeaksNothingAndNeverWaitsBetweenLaunches) {
  const Graph step =
      TransformerStep(
          {.layers = 1, .batch = 2, .sequence = 3, .hidden = 8, .heads = 2, .classes = 5})
          .value();
  const std::vector<Tensor> inputs = RandomInputs(step, 1).value();
  for (const Tensor& input : inputs) {
    if (input.type().rank() == 0) input.SetReal(0, 0.5);
  }
  const absl::StatusOr<Comparison> comparison = RunAndCompare(step, inputs);
  ASSERT_EQ(comparison.status(), absl::OkStatus());
  EXPECT_LE(comparison->undecided, comparison->elements / 5);

  // The session's process is the last to report.
  EXPECT_TRUE(Eventually([&] { return Events().ends_with("SX"); })) << Events();
  EXPECT_THAT(Events(), testing::MatchesRegex("[SX]*L{30,}S+X"));
  const std::string report = ReadFile(report_);
  EXPECT_THAT(report.substr(report.rfind("leaks")), ContainsRegex(R"(^leaks": ?\{\})"));
}

}  // namespace
}  // namespace kiln::harness
