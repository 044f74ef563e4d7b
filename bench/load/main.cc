// A real server under load. docs/performance.md describes the scenarios.
//
//   ./bazelw run //bench/load
//   ./bazelw run //bench/load -- --soak=10m

#include <sys/resource.h>

#include <cstdio>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "bench/load/scenarios.h"
#include "process/command_line.h"

namespace {

// Each rank is a connection.
void AllowManyFiles() {
  rlimit files;
  PCHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
  files.rlim_cur = files.rlim_max;
  PCHECK(setrlimit(RLIMIT_NOFILE, &files) == 0);
}

}  // namespace

int main(int argc, char** argv) {
  namespace bench = kiln::bench;
  bool json = false;
  int ranks = 1024, rounds = 3;
  std::string only;
  absl::Duration soak;
  kiln::CommandLine line("load", "Put a real server under load", {argv + 1, argv + argc});
  line.Flag("--json", &json, "Print JSON");
  line.Option("--ranks", &ranks, "Ranks in a cold start", 1);
  line.Option("--rounds", &rounds, "Cold starts of each kind", 1);
  line.Option("--only", &only, "Run one scenario", "plain|tls|cluster|rate|latency");
  line.Option("--soak", &soak, "Instead, check that memory and disk level off within this time");
  line.Parse();
  AllowManyFiles();

  if (soak > absl::ZeroDuration()) {
    const bench::SoakResult result = bench::Soak(soak);
    bench::Print(result.samples, json);
    if (!result.levels_off) std::fputs("the server was still growing in the last third\n", stderr);
    return result.levels_off ? 0 : 1;
  }
  std::vector<bench::Row> rows;
  const auto wants = [&](const char* name) { return only.empty() || only == name; };
  if (wants("rate")) rows.push_back(bench::HitRate());
  for (const bool idle_workers : {false, true}) {
    if (wants("latency")) rows.push_back(bench::HitsWhileCompiling(idle_workers));
  }
  if (wants("plain")) rows.push_back(bench::ColdStart(bench::Setup::kPlain, ranks, rounds));
  if (wants("tls")) rows.push_back(bench::ColdStart(bench::Setup::kTls, ranks, rounds));
  if (wants("cluster")) rows.push_back(bench::ColdStart(bench::Setup::kCluster, ranks, rounds));
  QCHECK(!rows.empty()) << "there is no scenario '" << only << "'";
  bench::Print(rows, json);
}
