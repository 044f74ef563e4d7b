#include <algorithm>
#include <filesystem>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "bench/load/scenarios.h"
#include "client/session.h"
#include "proto/compiler.pb.h"

namespace kiln::bench {
namespace {

namespace fs = std::filesystem;

constexpr int kSamples = 30;
constexpr absl::Duration kStepTime = absl::Milliseconds(100);
constexpr int kKernelsPerModel = 4;

// What the life of a replica is made of. It takes about a quarter of a core.
class Workload {
 public:
  explicit Workload(const Replica* replica) : replica_(*replica) {}

  void Step() {
    ++step_;
    // A new rank with a new model.
    const std::unique_ptr<Client> rank = replica_.NewClient(step_);
    CHECK_OK(rank->Compile(Layers(kKernelsPerModel, step_), {.parts = {.code = true}}));
    // Old models, from each tier or from none any more.
    for (const int family : {step_, step_ / 2, 0, 0, 0}) {
      CHECK_OK(resident_->Compile(Layers(kKernelsPerModel, family), {.parts = {.code = true}}));
    }
    CHECK(!rank->GetKernels({absl::StrCat(step_)}, {}).ok());
    if (step_ % 5 == 0) Abandon(*rank);
    if (step_ % 10 == 0) Launch(*rank);
  }

  v1::Stats stats() { return resident_->GetStats().value(); }

 private:
  // Most of these end while the server is compiling.
  void Abandon(Client& rank) const {
    const absl::Status status =
        rank.Compile(Layers(kKernelsPerModel, -step_), {.timeout = absl::Milliseconds(3)}).status();
    CHECK(status.ok() || absl::IsDeadlineExceeded(status)) << status;
  }

  void Launch(Client& rank) const {
    const CompiledProgram program = rank.Compile(Layers(kKernelsPerModel, step_)).value();
    const auto session = Session::Open(rank.connection(), program).value();
    CHECK_OK(session->Upload(0, Tensor::Allocate({.shape = {64, 768}}).value()));
    CHECK_OK(session->Launch());
  }

  const Replica& replica_;
  const std::unique_ptr<Client> resident_ = replica_.NewClient();
  int step_ = 0;
};

double FolderMebibytes(const std::string& folder) {
  double bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes / (1 << 20);
}

double CountIn(pid_t pid, std::string_view folder) {
  return std::distance(fs::directory_iterator(absl::StrCat("/proc/", pid, "/", folder)), {});
}

// The slack allows for a thread, a connection or a few pages that come and go.
bool LevelsOff(std::span<const Row> samples, int column) {
  const auto peak_of_third = [&](int third) {
    double peak = 0;
    for (const Row& row : samples.subspan(third * kSamples / 3, kSamples / 3)) {
      peak = std::max(peak, row.figures[column].second);
    }
    return peak;
  };
  return peak_of_third(2) <= peak_of_third(1) * 1.03 + 2;
}

}  // namespace

SoakResult Soak(absl::Duration duration) {
  const std::string folder = harness::NewFolder();
  Replica replica(Setup::kCluster,
                  {"--cache-dir=" + folder, "--cache-size=16MiB", "--memory-cache-size=8MiB"});
  const pid_t server = replica.pid();
  Workload workload(&replica);
  SoakResult result = {.levels_off = true};
  const absl::Time start = absl::Now();
  for (int i = 1; i <= kSamples; ++i) {
    while (absl::Now() < start + duration * i / kSamples) {
      const absl::Time next = absl::Now() + kStepTime;
      workload.Step();
      absl::SleepFor(next - absl::Now());
    }
    const v1::Stats stats = workload.stats();
    result.samples.push_back({absl::StrCat("soak_", absl::ToInt64Seconds(absl::Now() - start), "s"),
                              {{"server_mib", Mebibytes(server, "VmRSS")},
                               {"children_mib", ChildrenMebibytes(server, "RssAnon")},
                               {"disk_mib", FolderMebibytes(folder)},
                               {"descriptors", CountIn(server, "fd")},
                               {"threads", CountIn(server, "task")},
                               {"requests", stats.requests()},
                               {"compiles", stats.compiles()}}});
  }
  constexpr int kResourceColumns = 5;
  for (int column = 0; column < kResourceColumns; ++column) {
    result.levels_off &= LevelsOff(result.samples, column);
  }
  return result;
}

}  // namespace kiln::bench
