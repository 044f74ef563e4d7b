// Takes folders of kernels and TBE jobs that MindSpore dumped through a real server.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/client.h"
#include "compiler/frontend/read_file.h"
#include "process/byte_size.h"
#include "process/child_process.h"
#include "process/command_line.h"
#include "tests/corpus/kernel_checks.h"
#include "tests/corpus/tbe_check.h"
#include "tests/harness/process.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxResidentBytes = int64_t{300} << 20;

struct Settings {
  std::vector<std::string> paths;
  int sample = 0;
  int seed = 0;
  int64_t min_bytes = 0;
  int64_t max_bytes = int64_t{16} << 20;
  bool offline = false;
  bool compile_only = false;
  bool verbose = false;
  CompileOptions compile;
};

struct File {
  std::string path;
  std::string content;
  absl::Status status;
  // Such a kernel neither passes nor fails.
  bool refused = false;
  // How late it is picked for a sample.
  int rank = 0;
};

struct Corpus {
  std::vector<File> kernels;
  std::vector<File> jobs;
  tbe::Registry registry;
};

// In a random order, kernels that bring a new op or type come first, then those with a new set of
// ops.
void KeepVariedSample(std::vector<File>& kernels, int size, int seed) {
  std::ranges::shuffle(kernels, std::mt19937(seed));
  std::set<std::string> seen;
  for (File& file : kernels) {
    const std::vector<std::string> features = Features(file.content);
    const bool has_new_set = seen.insert(features.back()).second;
    const size_t known = seen.size();
    seen.insert(features.begin(), features.end());
    file.rank = seen.size() > known ? 0 : has_new_set ? 1 : 2;
  }
  std::ranges::stable_sort(kernels, {}, &File::rank);
  kernels.resize(size);
}

absl::StatusOr<Corpus> LoadCorpus(const Settings& settings) {
  std::vector<fs::path> paths;
  for (const std::string& path : settings.paths) {
    if (!fs::is_directory(path)) {
      paths.emplace_back(path);
      continue;
    }
    for (const auto& entry : fs::recursive_directory_iterator(path)) {
      const fs::path extension = entry.path().extension();
      if (extension == ".info" || extension == ".json" || extension == ".config")
        paths.push_back(entry);
    }
  }
  std::ranges::sort(paths);
  Corpus corpus;
  for (const fs::path& path : paths) {
    ABSL_ASSIGN_OR_RETURN(std::string content, ReadFile(path, kMaxGraphBytes), _ << path);
    if (path.extension() == ".config") {
      ABSL_ASSIGN_OR_RETURN(corpus.registry, tbe::Registry::Parse(content), _ << path);
      continue;
    }
    const bool is_job = absl::StrContains(content, R"("job_content")");
    (is_job ? corpus.jobs : corpus.kernels).push_back({path, std::move(content)});
  }
  if (settings.sample > 0 && settings.sample < corpus.kernels.size()) {
    KeepVariedSample(corpus.kernels, settings.sample, settings.seed);
  }
  if (corpus.kernels.empty() && corpus.jobs.empty())
    return absl::NotFoundError("no files to check");
  return corpus;
}

// Checks the resident memory of the server and its workers, which descend from `pid`.
absl::Status CheckMemory(pid_t pid) {
  std::string name;
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream(absl::StrCat("/proc/", pid, "/cmdline")) >> name;
  std::ifstream(absl::StrCat("/proc/", pid, "/statm")) >> size >> resident;
  absl::Status status;
  for (std::string_view program : {"kiln-server", "kiln-worker"}) {
    if (!absl::StrContains(name.substr(0, name.find('\0')), program)) continue;
    const std::string holds =
        absl::StrCat(program, " holds ", FormatByteSize(resident * getpagesize()));
    absl::PrintF("%s\n", holds);
    if (resident * getpagesize() >= kMaxResidentBytes) status = absl::InternalError(holds);
  }
  for (pid_t child : harness::ChildrenOf(pid)) status.Update(CheckMemory(child));
  return status;
}

// How far the kernels got.
struct Tally {
  std::atomic<int> compiled, split, refused, ran;
};

absl::Status CompileAndRun(Client& client, const Settings& settings, Target target, File& file,
                           Tally& tally) {
  const auto compiled = CheckCompiling(client, file.content, settings.compile);
  file.refused = !compiled.ok() && IsRightlyRefused(compiled.status(), file.content, target);
  tally.refused += file.refused;
  if (!compiled.ok()) return file.refused ? absl::OkStatus() : compiled.status();
  ++tally.compiled;
  for (const std::string& warning : compiled->warnings) {
    absl::PrintF("warning %s: %s\n", file.path, warning);
  }
  tally.split += compiled->kernels.size() > 1;
  const int64_t bytes = TensorBytes(*compiled);
  if (settings.compile_only || bytes < settings.min_bytes || bytes > settings.max_bytes ||
      !(HostCanRun(target) || target == Target::kAarch64 || IsAscend(target))) {
    return absl::OkStatus();
  }
  ++tally.ran;
  return CheckRunning(client, *compiled);
}

// Leaves each file's first failure in its status, and gives the verdict on the server's memory.
absl::Status CheckOnServer(const Settings& settings, std::vector<File>& kernels) {
  const Connection::Options server = {.cache_dir = harness::NewFolder(),
                                      .server_program = SiblingProgram("../../kiln-server")};
  unsetenv("KILN_SERVER");
  ABSL_ASSIGN_OR_RETURN(const Target target, ResolveTarget(settings.compile.target));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Client> client, Client::Connect(server));
  Tally tally;
  std::atomic<int> next;
  const auto work = [&] {
    for (int i = next++; i < kernels.size(); i = next++) {
      File& file = kernels[i];
      if (file.status.ok()) file.status = CompileAndRun(*client, settings, target, file, tally);
      if (settings.verbose) absl::FPrintF(stderr, "%d %s: %v\n", i, file.path, file.status);
    }
  };
  // Huawei's compiler and the stand-in each take one core, and far longer than all else.
  std::vector<std::thread> threads(IsAscend(target) ? std::thread::hardware_concurrency() : 1);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  absl::PrintF(
      "of %d kernels, %d compiled (%d in pieces), %d were refused for a type that %s lacks, "
      "and %d ran\n",
      kernels.size(), tally.compiled.load(), tally.split.load(), tally.refused.load(), Name(target),
      tally.ran.load());
  const absl::Status memory = CheckMemory(getpid());

  client.reset();
  std::erase_if(kernels, [](const File& file) { return file.refused; });
  ABSL_ASSIGN_OR_RETURN(client, Client::Connect(server));
  for (File& file : kernels) {
    if (file.status.ok()) file.status = CheckCacheHit(*client, file.content, settings.compile);
  }
  return memory;
}

// True if all passed.
bool Report(const std::vector<File>& files) {
  int failed = 0;
  for (const File& file : files) {
    if (file.status.ok()) continue;
    ++failed;
    absl::PrintF("FAILED %s: %s\n", file.path, file.status.message());
  }
  absl::PrintF("%d passed, %d failed\n", files.size() - failed, failed);
  return failed == 0;
}

bool Check(const Settings& settings) {
  absl::StatusOr<Corpus> corpus = LoadCorpus(settings);
  if (!corpus.ok()) return Report({{.path = "the corpus", .status = corpus.status()}});
  std::vector<File>& files = corpus->kernels;
  for (File& file : files) file.status = CheckReadingAndWriting(file.content);
  if (!settings.offline && !files.empty()) {
    const absl::Status server = CheckOnServer(settings, files);
    if (!server.ok()) files.push_back({.path = "the server", .status = server});
  }
  for (const File& job : corpus->jobs) {
    files.push_back({.path = job.path, .status = CheckTbeJob(job.content, corpus->registry)});
  }
  return Report(files);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  kiln::Settings settings;
  kiln::CommandLine line("check_corpus", "Check Kiln against files that MindSpore dumped",
                         {argv + 1, argv + argc});
  line.Argument("PATH", &settings.paths,
                "Kernel-info files, TBE jobs, a registry (.config), or folders");
  line.Option("--sample", &settings.sample, "Check only this many kernels, as varied as may be");
  line.Option("--seed", &settings.seed, "Which sample to take");
  line.SizeOption("--min-bytes", &settings.min_bytes, "Run no kernel with fewer bytes of tensors");
  line.SizeOption("--max-bytes", &settings.max_bytes, "Run no kernel with more bytes of tensors");
  line.Option("--target", &settings.compile.target, "What to compile for", "TARGET");
  line.Flag("--offline", &settings.offline, "Check reading and writing alone, without a server");
  line.Flag("--compile-only", &settings.compile_only, "Run no kernel");
  line.Flag("--verbose", &settings.verbose, "Print each kernel's outcome as it comes");
  line.Parse();
  return kiln::Check(settings) ? 0 : 1;
}
