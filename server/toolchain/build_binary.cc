#include "server/toolchain/build_binary.h"

#include <signal.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/frontend/read_file.h"
#include "compiler/info/writer.h"
#include "process/private_folder.h"
#include "server/toolchain/device_library.h"
#include "tensor/ascend_abi.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxFileBytes = 256 << 20;
constexpr size_t kMaxQuotedLines = 3;
constexpr size_t kMaxQuotedLineBytes = 300;

// What the compiler, or a program that it runs, says when the module is not to blame.
constexpr std::string_view kSignsOfAFaultyMachine[] = {
    "No space left on device", "Disk quota exceeded",    "File too large",
    "Cannot allocate memory",  "out of memory",          "bad_alloc",
    "Too many open files",     "Permission denied",      "Resource temporarily unavailable",
    "[ERROR] Cannot find",     "shared libraries",       "not found (required by",
    "Unknown command line",    "for the --target option"};

// The first lines that give a cause, without the folder's name, which differs from run to run.
std::string Quote(std::string_view output, const fs::path& folder) {
  const std::string text = absl::StrReplaceAll(output, {{folder.string() + "/", ""}});
  std::vector<std::string_view> errors, others;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (line.starts_with("[INFO]") || line.starts_with("warning: ") ||
        absl::StrContains(line, "Failed to ")) {
      continue;
    }
    const size_t mark = line.find("error: ");
    if (mark != line.npos) line.remove_prefix(mark + std::strlen("error: "));
    (mark != line.npos ? errors : others).push_back(line.substr(0, kMaxQuotedLineBytes));
  }
  // A crash's backtrace has addresses, which differ too.
  std::erase_if(others, [](std::string_view line) { return absl::StrContains(line, "0x"); });
  std::vector<std::string_view>& lines = errors.empty() ? others : errors;
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  lines.resize(std::min(lines.size(), kMaxQuotedLines));
  return absl::StrJoin(lines, "; ");
}

absl::Status Judge(const PrivateFolder::Ending& ending, const fs::path& folder) {
  if (ending.exit_code == 0 && ending.signal == 0) return absl::OkStatus();
  const auto says = [&](std::string_view sign) { return absl::StrContains(ending.output, sign); };
  const std::string message =
      absl::StrCat("bishengir-compile ",
                   ending.signal ? absl::StrCat("ended with signal ", ending.signal) : "failed",
                   ": ", Quote(ending.output, folder));
  const bool was_stopped =
      ending.signal != 0 &&
      !absl::c_linear_search(std::array{SIGSEGV, SIGABRT, SIGILL, SIGFPE}, ending.signal);
  if (was_stopped || absl::c_any_of(kSignsOfAFaultyMachine, says)) {
    return absl::UnavailableError(message);
  }
  if (absl::StrContainsIgnoreCase(ending.output, "ub overflow, requires")) {
    return absl::ResourceExhaustedError(message);
  }
  return absl::UnimplementedError(message);
}

absl::Status WriteInputs(const fs::path& folder, std::string_view source) {
  // The binary has its routines linked in, so its calls are read from the IR that bisheng is
  // given. The compiler writes that file beside the binary and deletes it, but a second link to it
  // keeps the content.
  std::error_code error;
  if (std::ofstream(folder / "kernel.mlir") << source << std::flush &&
      std::ofstream(folder / "kernel.ll")) {
    fs::create_hard_link(folder / "kernel.ll", folder / "kept.ll", error);
    if (!error) return absl::OkStatus();
  }
  return absl::UnavailableError(
      absl::StrCat("cannot write in ", folder.string(), ": ", std::strerror(errno)));
}

absl::StatusOr<std::string> ReadResult(const fs::path& path, std::string_view what) {
  absl::StatusOr<std::string> content = ReadFile(path, kMaxFileBytes);
  if (content.ok() && !content->empty()) return content;
  return absl::UnavailableError(absl::StrCat("bishengir-compile succeeded, but left no ", what));
}

std::vector<std::string> Command(const Toolchain& toolchain, Target target,
                                 const fs::path& folder) {
  std::vector<std::string> command = {toolchain.compiler(),
                                      folder / "kernel.mlir",
                                      "-o",
                                      folder / "kernel.o",
                                      "--target=" + SocVersion(target),
                                      "--enable-hfusion-compile=true",
                                      "--enable-triton-kernel-compile=true",
                                      "--enable-hivm-compile=true"};
  if (IsAscend950(target)) command.emplace_back("--disable-ffts");
  return command;
}

}  // namespace

absl::StatusOr<std::string> BuildBinary(const Toolchain& toolchain, Target target,
                                        std::string_view source) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<PrivateFolder> folder, PrivateFolder::Create());
  const fs::path& path = folder->path();
  ABSL_RETURN_IF_ERROR(WriteInputs(path, source));
  ABSL_ASSIGN_OR_RETURN(const PrivateFolder::Ending ending,
                        folder->Run(Command(toolchain, target, path), toolchain.Environment()));
  ABSL_RETURN_IF_ERROR(Judge(ending, path));

  ABSL_ASSIGN_OR_RETURN(const std::string ir, ReadResult(path / "kept.ll", "device IR"));
  ABSL_ASSIGN_OR_RETURN(const auto missing, MissingRoutines(ir, toolchain.DeviceLibrary(target)));
  if (!missing.empty()) {
    return absl::UnimplementedError(absl::StrCat("the device library of ", Name(target), " lacks ",
                                                 absl::StrJoin(missing, ", ")));
  }
  return ReadResult(path / "kernel.o", "binary");
}

}  // namespace kiln
