#include "client/cli/cache/tools.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/attempt.h"
#include "client/cli/commands.h"
#include "client/cli/server_options.h"
#include "proto/compiler.grpc.pb.h"

namespace kiln {
namespace cache_tools {

Context::Context(CommandLine& line) {
  AddServerOptions(line, &server);
  line.Flag("--local", &local, "Leave out the store that the server shares with other replicas");
  line.Flag("--json", &json, "Print JSON, an object a line");
}

absl::Status Context::Connect() {
  ABSL_ASSIGN_OR_RETURN(connection, Connection::Open(server));
  // Whoever means to prune a folder must not prune a cluster.
  if (!server.cache_dir.empty() && !connection->is_embedded()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--cache-dir names one cache, and --server or $KILN_SERVER another (",
        connection->options().address, "): leave one out, or set KILN_SERVER to nothing"));
  }
  return absl::OkStatus();
}

absl::Status Context::Retry(absl::FunctionRef<absl::Status(Attempt&)> exchange) const {
  return connection->Retry({}, [&](Attempt& attempt) -> absl::Status {
    // The tools' streams block, so this call goes first, which gives up on a silent server in time.
    v1::Stats stats;
    ABSL_RETURN_IF_ERROR(
        attempt.Call(&v1::Compiler::Stub::AsyncGetStats, v1::GetStatsRequest(), &stats));
    attempt.was_connected = true;
    attempt.request_id.clear();
    return exchange(attempt);
  });
}

std::string Counted(int64_t count, std::string_view one, std::string_view many) {
  return absl::StrCat(count, " ", count == 1 ? one : many);
}

std::string Ago(int64_t micros) {
  const int64_t seconds =
      std::max<int64_t>(absl::ToInt64Seconds(absl::Now() - absl::FromUnixMicros(micros)), 0);
  constexpr int64_t kMinute = 60, kHour = 60 * kMinute, kDay = 24 * kHour;
  return seconds < 2 * kMinute ? absl::StrCat(seconds, "s ago")
         : seconds < 2 * kHour ? absl::StrCat(seconds / kMinute, "m ago")
         : seconds < 2 * kDay  ? absl::StrCat(seconds / kHour, "h ago")
                               : absl::StrCat(seconds / kDay, "d ago");
}

}  // namespace cache_tools

namespace {

struct Tool {
  std::string_view name;
  const char* summary;
  absl::Status (*run)(CommandLine&);
};

constexpr Tool kTools[] = {
    {"ls", "List the entries, the most recently used first", cache_tools::List},
    {"show", "Show one entry", cache_tools::Show},
    {"verify", "Check every entry's hash or signature", cache_tools::Verify},
    {"prune", "Remove damaged entries, and those that the options select", cache_tools::Prune},
    {"export", "Write entries to a signed bundle", cache_tools::Export},
    {"import", "Store a bundle's entries", cache_tools::Import},
};

}  // namespace

absl::Status CacheCommand(CommandLine& line) {
  const std::vector<std::string>& words = line.arguments();
  const std::string name = words.empty() ? "" : words[0];
  for (const Tool& tool : kTools) {
    if (tool.name != name) continue;
    CommandLine rest("kiln cache " + name, tool.summary, {words.begin() + 1, words.end()});
    return tool.run(rest);
  }
  const bool help = name == "--help" || name == "-h";
  std::FILE* stream = help ? stdout : stderr;
  if (!help && !name.empty()) absl::FPrintF(stream, "kiln cache: there is no tool '%s'\n\n", name);
  absl::FPrintF(stream, "Usage: kiln cache TOOL [OPTIONS]\n\nTools:\n");
  for (const Tool& tool : kTools) absl::FPrintF(stream, "  %-7s %s\n", tool.name, tool.summary);
  absl::FPrintF(stream, "\n'kiln cache TOOL --help' lists a tool's options.\n");
  std::exit(help ? 0 : 2);
}

}  // namespace kiln
