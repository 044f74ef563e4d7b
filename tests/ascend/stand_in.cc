#include "tests/ascend/stand_in.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ascend_runtime/ascend_device.h"
#include "gtest/gtest.h"
#include "tests/ascend_sim/environment.h"

namespace kiln::harness {
namespace {

class StandIn : public testing::Environment {
 public:
  void SetUp() override {
    report = WriteFile("report", "");
    fault = NewFolder() + "/fault";
    ascend_sim::EnterEnvironment();
    setenv("ASCEND_SIM_CARDS", "2", /*replace=*/1);
    setenv("ASCEND_SIM_MEMORY", absl::StrCat(kCardBytes).c_str(), /*replace=*/1);
    setenv("ASCEND_SIM_REPORT", report.c_str(), /*replace=*/1);
    setenv("ASCEND_SIM_FAULT", fault.c_str(), /*replace=*/1);
    server.emplace();
    ASSERT_EQ(CountAscendCards().value(), 2);
  }

  // No test may leave anything behind in this process.
  void TearDown() override {
    server.reset();
    const Events events;
    FinalizeCann();
    EXPECT_EQ(events.Count(R"("leaks":{})"), 1) << ReadFile(report);
  }

  std::string report, fault;
  std::optional<TestServer> server;
};

StandIn& stand_in = *static_cast<StandIn*>(testing::AddGlobalTestEnvironment(new StandIn));

}  // namespace

TestServer& SharedServer() { return *stand_in.server; }

CompiledProgram CompileFor(TestServer& server, std::string_view text, std::string target) {
  return server.client().Compile(ModelOf(text), {.target = std::move(target)}).value();
}

void InjectFault(std::string_view fault) { std::ofstream(stand_in.fault) << fault; }

Events::Events() : start_(std::filesystem::file_size(stand_in.report)) {}

std::vector<std::string> Events::Lines() const {
  return absl::StrSplit(ReadFile(stand_in.report).substr(start_), '\n', absl::SkipEmpty());
}

int Events::Count(std::string_view text) const {
  return std::ranges::count_if(Lines(), [&](auto& line) { return absl::StrContains(line, text); });
}

std::string Events::Order() const {
  std::string letters;
  for (const std::string& line : Lines()) {
    for (const std::string_view event : {"launch", "op", "sync", "error"}) {
      if (!absl::StrContains(line, absl::StrCat(R"("event":")", event, "\""))) continue;
      letters += absl::ascii_toupper(event[0]);
    }
  }
  return letters;
}

Tensor Floats(const std::vector<float>& values) {
  const Tensor tensor = Tensor::Allocate({.shape = {values.size()}}).value();
  std::ranges::copy(values, tensor.As<float>().begin());
  return tensor;
}

std::string CustomOpGraph(std::string_view name, int inputs) {
  std::vector<std::string> names;
  for (int i = 0; i < inputs; ++i) names.push_back(absl::StrCat("x", i));
  return absl::StrCat("graph g(", absl::StrJoin(names, ": float32[n], "), ": float32[n]) {\n",
                      "y: (float32[n]) = Custom(", absl::StrJoin(names, ", "), ", reg_op_name=\"",
                      name, "\")\nreturn y }");
}

}  // namespace kiln::harness
