#ifndef KILN_CLIENT_CLI_SERVER_OPTIONS_H_
#define KILN_CLIENT_CLI_SERVER_OPTIONS_H_

#include "client/client.h"
#include "process/command_line.h"

// The options that several subcommands share.
namespace kiln {

inline void AddServerOptions(CommandLine& line, Connection::Options* options) {
  line.Option("--server", &options->address,
              "The server; by default $KILN_SERVER, or else an embedded one", "ADDR");
  line.Option("--cache-dir", &options->cache_dir, "The embedded server's cache folder", "DIR");
}

inline void AddPlanningOptions(CommandLine& line, CompileOptions* options) {
  line.Option("--target", &options->target,
              "cpu, cpu-avx512, cpu-avx2, cpu-x86-64, cpu-aarch64, or a chip such as ascend910b2",
              "TARGET");
  line.Option("--flags", &options->flags, "Fusion flags, such as '--opt_level=2'", "FLAGS");
}

inline void AddCompileOptions(CommandLine& line, CompileOptions* options) {
  AddPlanningOptions(line, options);
  line.Option("--timeout", &options->timeout, "How long to wait for the server, for each graph");
}

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_SERVER_OPTIONS_H_
