#include "client/mindspore/job.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/mindspore/embedded_files.h"
#include "client/mindspore/flags.h"
#include "client/mindspore/outage.h"
#include "client/mindspore/private_files.h"
#include "client/mindspore/shim/step_library.h"
#include "client/settings.h"
#include "compiler/frontend/read_file.h"
#include "process/child_process.h"
#include "proto/compiler.pb.h"

namespace kiln::mindspore {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxProgramBytes = int64_t{1} << 30;

std::string Variable(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

void Export(const char* name, const std::string& value) {
  if (value.empty()) {
    unsetenv(name);
  } else {
    setenv(name, value.c_str(), /*replace=*/1);
  }
}

// The job may change its working folder.
fs::path Absolute(const fs::path& path) {
  std::error_code ignored;
  return path.empty() ? path : fs::absolute(path, ignored);
}

void ExportOptions(const JobOptions& options) {
  const Connection::Options& server = options.server;
  Export("KILN_SERVER", server.address);
  Export("KILN_CACHE_DIR",
         Absolute(server.cache_dir.empty() ? Variable("KILN_CACHE_DIR") : server.cache_dir));
  Export("KILN_TOKEN", server.token);
  Export("KILN_TOKEN_FILE", Absolute(server.token_file));
  Export("KILN_TLS_CA_FILE", Absolute(server.tls_ca_file));
  Export("KILN_TLS_CERT_FILE", Absolute(server.tls_cert_file));
  Export("KILN_TLS_KEY_FILE", Absolute(server.tls_key_file));
  Export("KILN_TLS_SERVER_NAME", server.tls_server_name);
  Export("KILN_INSECURE", server.insecure ? "1" : "");
  Export("KILN_FALLBACK", server.fallback);
  Export("KILN_CONNECT_TIMEOUT", absl::FormatDuration(server.connect_timeout));
  Export("KILN_MINDSPORE_TARGET", options.target);
  Export("KILN_MINDSPORE_SPLIT", options.split ? "1" : "");
  Export("KILN_MINDSPORE_VERBOSE", options.verbose ? "1" : "");
}

// Empty for an embedded server. A mistake in the settings shows here, before the job has begun.
absl::StatusOr<std::string> ServersBuild(const Connection::Options& server) {
  if (server.address.empty()) return "";
  ABSL_ASSIGN_OR_RETURN(const auto client, Client::Connect(ForRemoteCalls(server)));
  ABSL_ASSIGN_OR_RETURN(const v1::Stats stats, client->GetStats());
  return stats.build_digest();
}

// MindSpore takes whatever library has a kernel's name, so all else that a library depends on is in
// its folder's name. kiln-server holds the digest of the local compiler.
absl::StatusOr<std::string> FolderName(std::string_view target, std::string_view servers_build) {
  std::string identity = absl::StrCat(geteuid(), " ", servers_build);
  for (const std::string& program :
       {std::string("/proc/self/exe"), SiblingProgram("kiln-server")}) {
    const absl::StatusOr<std::string> bytes = ReadFile(program, kMaxProgramBytes);
    if (!bytes.ok())
      return absl::NotFoundError(absl::StrCat(program, ": ", bytes.status().message()));
    absl::StrAppend(&identity, " ", Sha256(*bytes));
  }
  return absl::StrCat("kiln-", target, "-", Sha256(identity).substr(0, 16));
}

// Where MindSpore itself would keep kernels. Its graph cache is there too, and must not be shared
// more widely than the user chose.
fs::path ParentFolder() {
  const fs::path chosen = Variable("MS_COMPILER_CACHE_PATH");
  if (!chosen.empty() && chosen == Variable("KILN_MINDSPORE_FOLDER")) return chosen.parent_path();
  std::error_code ignored;
  return chosen.empty() ? fs::current_path(ignored) : Absolute(chosen);
}

absl::Status FillFolder(const fs::path& folder) {
  if (absl::StrContains(folder.string(), ':')) {
    return absl::InvalidArgumentError(
        absl::StrCat(folder.string(), " has a colon, so it cannot be on PYTHONPATH"));
  }
  ABSL_RETURN_IF_ERROR(MakePrivateFolder(folder));
  ABSL_RETURN_IF_ERROR(MakePrivateFolder(folder / "python"));
  for (const auto& [name, content] : PythonFiles()) {
    const fs::path path = folder / "python" / name;
    if (ReadFile(path, kMaxProgramBytes).value_or("") == content) continue;
    ABSL_RETURN_IF_ERROR(MakePrivateFolder(path.parent_path()));
    ABSL_RETURN_IF_ERROR(WritePrivateFile(path, content));
  }
  return absl::OkStatus();
}

// python/sitecustomize.py compares MindSpore's variables with Kiln's copies of them.
void ExportForMindSpore(const fs::path& folder, const std::string& flags) {
  Export("KILN_MINDSPORE_USER_FLAGS", Variable("MS_DEV_GRAPH_KERNEL_FLAGS"));
  for (const char* name : {"MS_DEV_GRAPH_KERNEL_FLAGS", "KILN_MINDSPORE_FLAGS"})
    Export(name, flags);
  for (const char* name : {"MS_COMPILER_CACHE_PATH", "KILN_MINDSPORE_FOLDER"}) Export(name, folder);
  const std::string path = Variable("PYTHONPATH");
  Export("PYTHONPATH", absl::StrCat((folder / "python").string(), path.empty() ? "" : ":", path));
  std::error_code ignored;
  Export("KILN_MINDSPORE_COMMAND", fs::read_symlink("/proc/self/exe", ignored));
  Export(kStepLibraryVariable, SiblingProgram("kiln-steps") + "/libkiln_steps.so");
  // The callback's OpenMP threads would otherwise spin while MindSpore's own pool needs the cores.
  setenv("OMP_WAIT_POLICY", "passive", /*replace=*/0);
}

}  // namespace

absl::Status CompleteOptions(JobOptions& options) {
  if (options.server.fallback.empty() &&
      absl::StripAsciiWhitespace(Variable("KILN_FALLBACK")).empty()) {
    options.server.fallback = kFallBackLocally;
  }
  options.split |= Variable("KILN_MINDSPORE_SPLIT") == "1";
  options.verbose |= Variable("KILN_MINDSPORE_VERBOSE") == "1";
  if (options.target.empty()) options.target = Variable("KILN_MINDSPORE_TARGET");
  ABSL_ASSIGN_OR_RETURN(const Target target,
                        ResolveTarget(options.target.empty() ? "cpu" : options.target));
  if (!HostCanRun(target)) {
    return absl::InvalidArgumentError(absl::StrCat("the job's kernels run on this machine's CPU, ",
                                                   Name(HostTarget()), ", and not on ",
                                                   Name(target)));
  }
  options.target = Name(target);
  return CompleteSettings(options.server);
}

absl::Status PrepareJob(const JobOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::string flags,
                        FlagsForJob(Variable("MS_DEV_GRAPH_KERNEL_FLAGS"), options.split));
  const absl::StatusOr<std::string> build = ServersBuild(options.server);
  const bool is_away =
      absl::IsUnavailable(build.status()) || absl::IsDeadlineExceeded(build.status());
  if (!build.ok() && !(is_away && MayFallBack(options.server))) return build.status();

  ABSL_ASSIGN_OR_RETURN(const std::string name, FolderName(options.target, build.value_or("")));
  const fs::path folder = ParentFolder() / name;
  if (const absl::Status filled = FillFolder(folder); !filled.ok()) {
    return {filled.code(),
            absl::StrCat(filled.message(), "; MS_COMPILER_CACHE_PATH chooses another place")};
  }
  NameOutageFile(folder);
  if (is_away) ReportOutage(build.status());
  ExportOptions(options);
  ExportForMindSpore(folder, flags);
  return absl::OkStatus();
}

}  // namespace kiln::mindspore
