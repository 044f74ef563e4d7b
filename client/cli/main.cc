// The kiln command.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands.h"

namespace kiln {
namespace {

struct Command {
  std::string_view name;
  const char* summary;
  absl::Status (*run)(CommandLine&);
};

constexpr Command kCommands[] = {
    {"cache", "List, check, prune, export and import cached entries", CacheCommand},
    {"compile", "Compile graphs into fused kernels", CompileCommand},
    {"doctor", "Check the server, credentials, CPU, CANN and cache, and advise", DoctorCommand},
    {"explain", "Show how a graph is fused, and why it misses the cache", ExplainCommand},
    {"mindspore", "Run a MindSpore job with Kiln in place of AKG", MindSporeCommand},
    {"opt", "Run passes on a graph and print it as IR text", OptCommand},
    {"run", "Compile a graph and run it on the server's executor", RunCommand},
    {"serve", "Run a compilation server", ServeCommand},
    {"stats", "Show what a server has done and what it holds", StatsCommand},
};

void PrintUsage(std::FILE* stream) {
  absl::FPrintF(stream,
                "Kiln compiles tensor graphs into fused kernels, once for a whole cluster.\n\n"
                "Usage: kiln COMMAND [OPTIONS]\n       kiln --version\n\nCommands:\n");
  for (const Command& command : kCommands) {
    absl::FPrintF(stream, "  %-9s %s\n", command.name, command.summary);
  }
  absl::FPrintF(stream, "\n'kiln COMMAND --help' lists a command's options.\n");
}

// `bazel run` starts a program in a folder of its own, where the user's relative paths are wrong.
void ReturnToUsersFolder() {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code ignored;
  if (folder &&
      std::filesystem::current_path(ignored).parent_path().filename() == "kiln.runfiles") {
    std::filesystem::current_path(folder, ignored);
  }
}

int Run(const Command& command, std::vector<std::string> arguments) {
  ReturnToUsersFolder();
  CommandLine line(absl::StrCat("kiln ", command.name), command.summary, std::move(arguments));
  absl::Status status = command.run(line);
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) {
    status.Update(absl::DataLossError("cannot write to the standard output"));
  }
  if (!status.message().empty()) absl::FPrintF(stderr, "kiln: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

int Main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  for (const Command& command : kCommands) {
    if (command.name == name) return Run(command, {argv + 2, argv + argc});
  }
  if (name == "--version") {
    absl::PrintF("kiln %s\n", KILN_VERSION);
    return 0;
  }
  if (name == "--help" || name == "-h" || name == "help") {
    PrintUsage(stdout);
    return 0;
  }
  if (!name.empty()) absl::FPrintF(stderr, "kiln: there is no command '%s'\n\n", name);
  PrintUsage(stderr);
  return 2;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) { return kiln::Main(argc, argv); }
