// `kiln mindspore -- JOB` becomes the job, so arguments, signals and the exit code are the job's
// own.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/server_options.h"
#include "client/mindspore/batch.h"
#include "client/mindspore/job.h"
#include "compiler/frontend/read_file.h"

namespace kiln {
namespace {

// Fails with a shell's exit codes.
[[noreturn]] void Become(std::vector<std::string> job) {
  std::vector<char*> argv(job.size() + 1);
  std::ranges::transform(job, argv.begin(), [](std::string& word) { return word.data(); });
  execvp(argv[0], argv.data());
  const int error = errno;
  absl::FPrintF(stderr, "kiln: cannot start %s: %s\n", job[0], std::strerror(error));
  std::exit(error == ENOENT ? 127 : 126);
}

}  // namespace

absl::Status MindSporeCommand(CommandLine& whole_line) {
  const std::vector<std::string>& words = whole_line.arguments();
  const bool has_options = !words.empty() && words.front().starts_with('-');
  const auto options_end = has_options ? std::ranges::find(words, "--") : words.begin();
  const std::vector<std::string> job(options_end + (has_options && options_end != words.end()),
                                     words.end());

  constexpr char kUsage[] = "kiln mindspore [OPTIONS] -- PROGRAM [ARGUMENT...]";
  CommandLine line("kiln mindspore",
                   absl::StrFormat("Run a MindSpore job with Kiln in place of AKG:\n%s", kUsage),
                   {words.begin(), options_end});
  mindspore::JobOptions options;
  std::string info;
  AddServerOptions(line, &options.server);
  line.Option("--target", &options.target, "cpu, or an older CPU's such as cpu-avx2", "TARGET");
  line.Flag("--split", &options.split, "Let MindSpore cut its clusters up, as it does for AKG");
  line.Flag("--verbose", &options.verbose, "Print each batch's compiles and hits");
  line.Option("--build", &info,
              "What the job calls: build this kernel, whose text is on the standard input, and "
              "those beside it",
              "FILE.info");
  line.Parse();
  if (job.empty() == info.empty()) {
    absl::FPrintF(stderr, "Usage: %s\nTry 'kiln mindspore --help'.\n", kUsage);
    std::exit(2);
  }

  ABSL_RETURN_IF_ERROR(mindspore::CompleteOptions(options));
  if (job.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile("/dev/stdin", kMaxGraphBytes));
    return mindspore::BuildBatch(info, text, options);
  }
  ABSL_RETURN_IF_ERROR(mindspore::PrepareJob(options));
  Become(job);
}

}  // namespace kiln
