#ifndef KILN_CLIENT_CLI_COMMANDS_H_
#define KILN_CLIENT_CLI_COMMANDS_H_

#include "absl/status/status.h"
#include "process/command_line.h"

// The subcommands of `kiln`, one source file each; main.cc lists them. Each declares its options,
// calls Parse and does its job. The message of an error that it returns is printed, unless empty,
// and the exit code is 1.
namespace kiln {

absl::Status CacheCommand(CommandLine& line);
absl::Status CompileCommand(CommandLine& line);
absl::Status DoctorCommand(CommandLine& line);
absl::Status ExplainCommand(CommandLine& line);
absl::Status MindSporeCommand(CommandLine& line);
absl::Status OptCommand(CommandLine& line);
absl::Status RunCommand(CommandLine& line);
absl::Status ServeCommand(CommandLine& line);
absl::Status StatsCommand(CommandLine& line);

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_COMMANDS_H_
