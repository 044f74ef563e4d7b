// Times whole `kiln` processes, from their start to their exit:
//
//   ./bazelw run //bench/service:command

#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "bench/service/measure.h"
#include "tests/harness/test_server.h"

namespace kiln::bench {
namespace {

Case CachedCompile(std::string name, int kernels, const std::string& where) {
  const std::string file = harness::WriteFile("model.kiln", harness::ChainOfKernels(kernels));
  const std::vector<std::string> arguments = {"compile", "--json", where, file};
  CHECK_EQ(harness::RunKiln(arguments).exit_code, 0);
  return {std::move(name), [arguments] {
            const harness::Outcome outcome = harness::RunKiln(arguments);
            CHECK(absl::StrContains(outcome.out, "\"hit\"")) << outcome.out << outcome.err;
          }};
}

std::vector<Row> TimeCommands() {
  const harness::TestServer server;
  const std::string remote = "--server=" + server.address();
  std::vector<Case> cases = {
      {"kiln_version", [] { CHECK_EQ(harness::RunKiln({"--version"}).exit_code, 0); }},
      CachedCompile("kiln_compile_1_kernel", 1, remote),
      CachedCompile("kiln_compile_200_kernels", 200, remote),
      CachedCompile("kiln_compile_embedded", 1, "--cache-dir=" + harness::NewFolder()),
  };
  TimeInTurns(cases, /*rounds=*/25, /*calls_per_round=*/1);
  return CompareWithFirst(cases, "vs_version");
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  const bool json = kiln::bench::WantsJson(argc, argv, "Time the kiln command on cached files");
  kiln::bench::Print(kiln::bench::TimeCommands(), json);
}
