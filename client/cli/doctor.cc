#include <array>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "client/checkup/machine.h"
#include "client/checkup/service.h"
#include "client/cli/commands.h"
#include "client/cli/server_options.h"
#include "client/conformance/self_test.h"
#include "client/session.h"
#include "process/cache_folder.h"

namespace kiln {
namespace {

using conformance::Finding;

// The one asked for, or else the executor's best CPU target and each of its chips.
absl::StatusOr<std::vector<std::string>> TargetsToTest(Connection& connection,
                                                       const std::string& asked) {
  ABSL_ASSIGN_OR_RETURN(std::string first,
                        ChooseExecutorTarget(connection, asked.empty() ? "cpu" : asked));
  std::vector<std::string> targets = {std::move(first)};
  if (!asked.empty()) return targets;
  ABSL_ASSIGN_OR_RETURN(const ExecutorTargets offered, ListExecutorTargets(connection));
  for (const std::string& target : offered.targets) {
    if (!target.starts_with("cpu")) targets.push_back(target);
  }
  for (const std::string& note : offered.notes) absl::PrintF("Not tested: %s\n", note);
  return targets;
}

// Returns the number of failures.
int TestAndPrint(Client& client, const conformance::SelfTestOptions& options) {
  constexpr std::array kVerdicts = {"ok", "refused", "FAILED"};
  std::array<int, kVerdicts.size()> counts = {};
  absl::PrintF("Self-test of %s\n", Name(options.target));
  conformance::SelfTest(client, options, [&](const Finding& finding) {
    const int verdict = static_cast<int>(finding.verdict);
    ++counts[verdict];
    if (finding.detail.empty()) return;
    absl::PrintF("  %-7s %-8s %s\n", kVerdicts[verdict], finding.subject + ":", finding.detail);
    std::fflush(stdout);
  });
  const auto [passed, refused, failed] = counts;
  absl::PrintF("%s: %d passed, %d refused, %d failed\n", Name(options.target), passed, refused,
               failed);
  return failed;
}

absl::Status SelfTest(const Connection::Options& server, const std::string& asked, bool quick) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(server));
  ABSL_ASSIGN_OR_RETURN(const auto targets, TargetsToTest(client->connection(), asked));
  int failures = 0;
  for (const std::string& name : targets) {
    ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(name));
    failures += TestAndPrint(*client, {.target = target, .quick = quick});
  }
  return failures == 0 ? absl::OkStatus() : absl::InternalError("the self-test failed");
}

absl::Status CheckUp(const Connection::Options& server, const std::string& asked) {
  constexpr std::array kVerdicts = {"ok", "note", "warning", "FAILED"};
  std::array<int, kVerdicts.size()> counts = {};
  const auto print = [&](const checkup::Finding& finding) {
    const int verdict = static_cast<int>(finding.verdict);
    ++counts[verdict];
    absl::PrintF("%-8s %-13s %s\n", kVerdicts[verdict], finding.subject, finding.detail);
    if (!finding.advice.empty()) absl::PrintF("%-22s %s\n", "", finding.advice);
    std::fflush(stdout);
  };
  print(checkup::CheckCpu());
  print(checkup::CheckCann());
  print(checkup::CheckCacheFolder(server.cache_dir.empty() ? UserCacheDir() : server.cache_dir));
  checkup::CheckService(server, asked.empty() ? "cpu" : asked, print);
  const auto [passed, notes, warnings, failed] = counts;
  absl::PrintF("\n%d passed, %d with a warning, %d failed\n", passed, warnings, failed);
  return failed == 0 ? absl::OkStatus() : absl::FailedPreconditionError("");
}

}  // namespace

absl::Status DoctorCommand(CommandLine& line) {
  Connection::Options server;
  std::string asked;
  bool self_test = false;
  bool quick = false;
  AddServerOptions(line, &server);
  line.Option("--target", &asked, "The target that must compile, or the only one to self-test",
              "TARGET");
  line.Flag("--self-test", &self_test, "Run the conformance suite on the executor's devices");
  line.Flag("--quick", &quick, "In the self-test, take small samples and no huge tensors");
  line.Parse();
  return self_test ? SelfTest(server, asked, quick) : CheckUp(server, asked);
}

}  // namespace kiln
