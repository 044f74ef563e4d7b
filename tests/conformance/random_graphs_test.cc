// Compiles random graphs in several ways and compares each result with the reference evaluator's.
// KILN_SEEDS=FIRST:COUNT runs other cases than the quick set.

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/debugging/failure_signal_handler.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/text.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"
#include "tests/conformance/execute.h"
#include "tests/conformance/generator.h"
#include "tests/conformance/seeds.h"

namespace kiln {
namespace {

// Every case runs at every level on this machine's target. The other targets take turns, with the
// emulated one, which is slow, taking few.
std::vector<Setting> SettingsFor(uint64_t seed) {
  std::vector<Setting> settings;
  for (int level = 0; level <= 3; ++level) {
    settings.push_back({.flags = absl::StrCat("--opt_level=", level)});
  }
  const std::vector<Target> targets = TestableTargets();
  const Target target = targets[seed % targets.size()];
  const bool skips_turn = !HostCanRun(target) && seed / targets.size() % 4 != 0;
  settings.push_back({.target = skips_turn ? HostTarget() : target, .one_kernel = true});
  if (seed % 8 == 0)
    settings.push_back({.flags = "--composite_op_limit_size=3 --enable_ge_limits"});
  return settings;
}

absl::StatusOr<Comparison> Check(const RandomCase& test, const Reference& reference,
                                 const Setting& setting) {
  ABSL_ASSIGN_OR_RETURN(const LoadedProgram program, CompileAndLoad(test.graph, setting));
  ABSL_ASSIGN_OR_RETURN(const Outcome outcome, LaunchGuarded(program, test.inputs));
  ABSL_ASSIGN_OR_RETURN(Comparison comparison, Compare(reference, outcome.outputs, outcome.inputs));
  ABSL_RETURN_IF_ERROR(comparison.ToStatus());
  return comparison;
}

// Describes the shortest prefix of a failing case that fails too.
std::string Shrink(uint64_t seed, const Setting& setting) {
  for (int steps = 1;; ++steps) {
    const RandomCase test = GenerateCase(seed, steps);
    const absl::Status status =
        Check(test, Evaluate(test.graph, test.inputs).value(), setting).status();
    if (status.ok() && steps < 100) continue;
    std::string text = absl::StrCat(status.ToString(), "\n", ToText(test.graph), "with inputs");
    for (const Tensor& input : test.inputs) absl::StrAppend(&text, " ", input.type().ToString());
    return text;
  }
}

TEST(RandomGraphsTest, AgreeWithTheReferenceEvaluator) {
  const auto [first, count] = SeedsToRun(/*quick_count=*/400);

  static uint64_t seed;
  absl::InstallFailureSignalHandler({.writerfn = [](const char* line) {
    if (line == nullptr) std::cerr << "crashed on seed " << seed << "\n";
  }});
  int64_t runs = 0;
  double undecided_shares = 0;
  for (seed = first; seed < first + count; ++seed) {
    const RandomCase test = GenerateCase(seed);
    const absl::StatusOr<Reference> reference = Evaluate(test.graph, test.inputs);
    ASSERT_TRUE(reference.ok()) << "seed " << seed << ": " << reference.status();
    for (const Setting& setting : SettingsFor(seed)) {
      const absl::StatusOr<Comparison> comparison = Check(test, *reference, setting);
      if (!comparison.ok()) {
        ADD_FAILURE() << "seed " << seed << ", " << setting.ToString() << ": "
                      << Shrink(seed, setting);
        break;
      }
      ++runs;
      undecided_shares += 1.0 * comparison->undecided / std::max<int64_t>(comparison->elements, 1);
    }
  }
  std::cout << count << " graphs, " << runs << " runs; on average " << 100 * undecided_shares / runs
            << "% of a run's elements were undecided\n";
  // Otherwise the error bounds have grown so loose that the test proves little.
  EXPECT_LE(undecided_shares / runs, 0.05);
}

}  // namespace
}  // namespace kiln
