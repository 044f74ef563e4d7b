#ifndef KILN_CLIENT_CLI_CACHE_TOOLS_H_
#define KILN_CLIENT_CLI_CACHE_TOOLS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/connection.h"
#include "process/command_line.h"

// The subcommands of `kiln cache`, and what they share.
namespace kiln::cache_tools {

// The options that every tool has, and the server that they name.
struct Context {
  explicit Context(CommandLine& line);
  // Call it after the line is parsed.
  absl::Status Connect();
  // Runs `exchange` on one server, and again on the next if it fails as Unavailable.
  absl::Status Retry(absl::FunctionRef<absl::Status(Attempt&)> exchange) const;

  Connection::Options server;
  bool local = false;
  bool json = false;
  std::unique_ptr<Connection> connection;
};

absl::Status List(CommandLine& line);
absl::Status Show(CommandLine& line);
absl::Status Verify(CommandLine& line);
absl::Status Prune(CommandLine& line);
absl::Status Export(CommandLine& line);
absl::Status Import(CommandLine& line);

// "1 kernel", "2 kernels".
std::string Counted(int64_t count, std::string_view one, std::string_view many);
// A time in microseconds since 1970, as "5m ago".
std::string Ago(int64_t micros);

}  // namespace kiln::cache_tools

#endif  // KILN_CLIENT_CLI_CACHE_TOOLS_H_
