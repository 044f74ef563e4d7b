// kiln cache export and import. The server writes, signs and checks a bundle; this only moves
// bytes.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/atomic_file.h"
#include "client/attempt.h"
#include "client/cli/cache/tools.h"
#include "client/client.h"
#include "process/file_descriptor.h"
#include "proto/cache.grpc.pb.h"

namespace kiln::cache_tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBundleMagic = "KILNBNDL";
constexpr size_t kChunkBytes = 256 << 10;

struct BundleContext : Context {
  explicit BundleContext(CommandLine& line) : Context(line) {
    line.Option("--signing-key-file", &signing_key_file,
                "The embedded server's signing key; by default $KILN_SIGNING_KEY_FILE, or else the "
                "user's own",
                "FILE");
  }

  absl::Status Connect() {
    if (!signing_key_file.empty()) {
      setenv("KILN_SIGNING_KEY_FILE", signing_key_file.c_str(), /*replace=*/1);
    }
    ABSL_RETURN_IF_ERROR(Context::Connect());
    if (signing_key_file.empty() || connection->is_embedded()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--signing-key-file is for an embedded server: one named by --server or $KILN_SERVER uses "
        "its own key");
  }

  std::string signing_key_file;
};

void Report(std::FILE* stream, std::string_view verb, const v1::BundleSummary& summary, bool json) {
  if (json) {
    absl::FPrintF(stream,
                  "{\"programs\": %d, \"kernels\": %d, \"texts\": %d, \"other_builds\": %d, "
                  "\"skipped\": %d, \"evicted\": %d}\n",
                  summary.programs(), summary.kernels(), summary.texts(), summary.other_builds(),
                  summary.skipped(), summary.evicted());
  } else {
    absl::FPrintF(
        stream, "%s %s, %s and %s\n", verb, Counted(summary.programs(), "program", "programs"),
        Counted(summary.kernels(), "kernel", "kernels"), Counted(summary.texts(), "text", "texts"));
  }
}

void Warn(int64_t entries, std::string_view what) {
  if (entries == 0) return;
  absl::FPrintF(stderr, "kiln: warning: %s: %s\n", what, Counted(entries, "entry", "entries"));
}

// For what another server would not mend: a fault of this machine's, or a pipe that is partly used.
absl::Status WithoutRetry(const absl::Status& status) {
  return absl::IsUnavailable(status) ? absl::AbortedError(status.message()) : status;
}

// Another server's bundle starts afresh, which only a file of our own making allows.
absl::StatusOr<v1::BundleSummary> Download(Context& context, const v1::ExportRequest& request,
                                           int fd, const std::string& path, bool own_file = false) {
  v1::BundleSummary summary;
  ABSL_RETURN_IF_ERROR(context.Retry([&](Attempt& attempt) {
    if (own_file && (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0)) {
      return absl::ErrnoToStatus(errno, "cannot write " + path);
    }
    PendingCall call(&attempt);
    const auto stream = v1::Cache::Stub(attempt.channel).Export(call.context(), request);
    absl::Status status;
    bool has_written = false;
    for (v1::ExportResponse piece; status.ok() && stream->Read(&piece); has_written = true) {
      status = WithoutRetry(WriteAll(fd, piece.data(), path));
      summary = piece.summary();
    }
    if (!status.ok()) call.Cancel();
    status.Update(call.Explain(stream->Finish()));
    return has_written && !own_file ? WithoutRetry(status) : status;
  }));
  return summary;
}

// The file appears whole or not at all. It replaces nothing but a bundle, and that never with an
// empty one, as `export` typed for `import` on a new cluster would.
absl::StatusOr<v1::BundleSummary> DownloadToFile(Context& context, const v1::ExportRequest& request,
                                                 const std::string& path) {
  const auto failure = [&] { return absl::ErrnoToStatus(errno, "cannot write " + path); };
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const FileDescriptor pipe(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return pipe.valid() ? Download(context, request, pipe.get(), path) : failure();
  }
  std::string start(kBundleMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  if (old.st_size > 0 && start != kBundleMagic) {
    return absl::AlreadyExistsError(path + " is there already, and is not a bundle to replace");
  }

  std::error_code ignored;
  const fs::path target = exists ? fs::canonical(path, ignored) : fs::path(path);
  v1::BundleSummary summary;
  const auto fill = [&](int fd) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(summary, Download(context, request, fd, path, /*own_file=*/true));
    if (summary.programs() + summary.kernels() + summary.texts() == 0 &&
        old.st_size > lseek(fd, 0, SEEK_CUR)) {
      return absl::NotFoundError("there is nothing to export, so " + path + " is left as it was");
    }
    return fsync(fd) == 0 ? absl::OkStatus() : failure();
  };
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  ABSL_RETURN_IF_ERROR(CreateAtomically(target, fill, /*replace=*/true, mode).status());
  return summary;
}

absl::StatusOr<v1::BundleSummary> Upload(Attempt& attempt, int fd, bool local, bool dry_run) {
  PendingCall call(&attempt);
  v1::ImportResponse response;
  const auto stream = v1::Cache::Stub(attempt.channel).Import(call.context(), &response);
  v1::ImportRequest piece;
  piece.set_local(local);
  piece.set_dry_run(dry_run);
  absl::Status status;
  do {
    std::string& data = *piece.mutable_data();
    data.resize(kChunkBytes);
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, data.data(), data.size()));
    if (size < 0) status = WithoutRetry(absl::ErrnoToStatus(errno, "cannot read it"));
    data.resize(std::max<ssize_t>(size, 0));
  } while (stream->Write(piece) && !piece.data().empty());
  stream->WritesDone();
  status.Update(call.Explain(stream->Finish()));
  if (!status.ok()) return status;
  return response.summary();
}

// A file is checked as a whole before any of it is stored. A pipe cannot be read twice.
absl::StatusOr<v1::BundleSummary> UploadFile(Context& context, const std::string& path,
                                             bool dry_run) {
  const FileDescriptor file(path == "-" ? dup(STDIN_FILENO)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "cannot open it");
  const off_t start = lseek(file.get(), 0, SEEK_CUR);
  v1::BundleSummary summary;
  const auto upload = [&](Attempt& attempt, bool only_check) -> absl::Status {
    if (start >= 0) lseek(file.get(), start, SEEK_SET);
    ABSL_ASSIGN_OR_RETURN(summary, Upload(attempt, file.get(), context.local, only_check));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(context.Retry([&](Attempt& attempt) {
    if (start < 0) return WithoutRetry(upload(attempt, dry_run));
    const absl::Status checked = upload(attempt, /*only_check=*/true);
    return checked.ok() && !dry_run ? upload(attempt, /*only_check=*/false) : checked;
  }));
  return summary;
}

}  // namespace

absl::Status Export(CommandLine& line) {
  std::string path, target;
  std::vector<std::string> prefixes;
  line.Argument("FILE", &path, "The bundle to write, or - for the standard output");
  BundleContext context(line);
  line.Option("--key", &prefixes,
              "Only entries whose keys start with this, and their kernels; may be repeated",
              "PREFIX");
  line.Option("--target", &target, "Only programs and kernels for this target", "TARGET");
  line.Parse();

  v1::ExportRequest request;
  request.mutable_prefixes()->Add(prefixes.begin(), prefixes.end());
  request.set_local(context.local);
  if (!target.empty()) {
    ABSL_ASSIGN_OR_RETURN(const Target exact, ResolveTarget(target));
    request.set_target(Name(exact));
  }
  ABSL_RETURN_IF_ERROR(context.Connect());
  const bool to_stdout = path == "-" || path == "/dev/stdout";
  ABSL_ASSIGN_OR_RETURN(const v1::BundleSummary summary,
                        to_stdout ? Download(context, request, STDOUT_FILENO, "the standard output")
                                  : DownloadToFile(context, request, path));
  Report(to_stdout ? stderr : stdout, "exported", summary, context.json);
  Warn(summary.skipped(), "left out as damaged, or as larger than 256 MiB");
  return absl::OkStatus();
}

absl::Status Import(CommandLine& line) {
  std::string path;
  bool dry_run = false;
  line.Argument("FILE", &path, "A bundle, or - for the standard input");
  BundleContext context(line);
  line.Flag("--dry-run", &dry_run, "Only check the bundle, and count its entries");
  line.Parse();

  ABSL_RETURN_IF_ERROR(context.Connect());
  const absl::StatusOr<v1::BundleSummary> summary = UploadFile(context, path, dry_run);
  if (!summary.ok()) {
    return {summary.status().code(), absl::StrCat(path, ": ", summary.status().message())};
  }
  Report(stdout, dry_run ? "would import" : "imported", *summary, context.json);
  Warn(summary->other_builds(), "made by another compiler build, and of no use to this server's");
  Warn(summary->skipped(), "skipped as of a kind that only a later release knows");
  Warn(summary->evicted(), "evicted from the disk to stay within --cache-size");
  return absl::OkStatus();
}

}  // namespace kiln::cache_tools
