#include "client/explain/graphviz.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

namespace kiln {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

absl::Status RunDot(std::FILE* input, std::FILE* output) {
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, fileno(input), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, fileno(output), STDOUT_FILENO);
  char program[] = "dot", format[] = "-Tsvg";
  char* const arguments[] = {program, format, nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program, &streams, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return absl::ErrnoToStatus(error, "drawing SVG needs Graphviz's dot on the PATH");
  int ending = 0;
  const bool succeeded = waitpid(child, &ending, 0) == child && ending == 0;
  return succeeded ? absl::OkStatus() : absl::UnknownError("Graphviz's dot failed");
}

}  // namespace

absl::StatusOr<std::string> DrawSvg(std::string_view dot) {
  const File input(std::tmpfile(), std::fclose), output(std::tmpfile(), std::fclose);
  if (!input || !output || std::fwrite(dot.data(), 1, dot.size(), input.get()) != dot.size() ||
      std::fseek(input.get(), 0, SEEK_SET) != 0) {
    return absl::ErrnoToStatus(errno, "cannot write a temporary file");
  }
  if (absl::Status status = RunDot(input.get(), output.get()); !status.ok()) return status;
  std::fseek(output.get(), 0, SEEK_END);
  std::string svg(std::ftell(output.get()), '\0');
  std::rewind(output.get());
  svg.resize(std::fread(svg.data(), 1, svg.size(), output.get()));
  return svg;
}

}  // namespace kiln
