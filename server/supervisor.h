#ifndef KILN_SERVER_SUPERVISOR_H_
#define KILN_SERVER_SUPERVISOR_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "process/child_process.h"

namespace kiln {

// Keeps one worker process, and replaces it when it dies, hangs or grows. A worker sends an empty
// message once it is ready, and then one reply to each job. Not thread-safe.
class Supervisor {
 public:
  struct Options {
    std::vector<std::string> arguments;
    // For one job.
    absl::Duration time_limit = absl::Seconds(60);
    // Checked between jobs.
    int64_t max_resident_bytes = 256 << 20;
  };
  struct Counters {
    std::atomic<int64_t> running, busy, restarts;
  };
  // Asked now and then during a wait.
  using Abandoned = absl::FunctionRef<bool()>;

  // All three must outlive the supervisor.
  Supervisor(const Executable* program, const Options* options, Counters* counters)
      : program_(*program), options_(*options), counters_(*counters) {}

  // Starts a worker unless a live one is there.
  absl::Status EnsureWorker(Abandoned abandoned);

  // The worker's reply. If the worker dies, the job goes to a new one, a few times. No error says
  // anything lasting about the job.
  absl::StatusOr<std::string> Run(std::string_view job, Abandoned abandoned);

  void RetireIfGrown();

 private:
  absl::StatusOr<std::string> Attempt(std::string_view job, Abandoned abandoned);
  absl::StatusOr<std::string> Receive(absl::Time deadline, Abandoned abandoned);
  // Says how the worker ended.
  std::string Retire();

  const Executable& program_;
  const Options& options_;
  Counters& counters_;
  std::unique_ptr<ChildProcess> worker_;
};

}  // namespace kiln

#endif  // KILN_SERVER_SUPERVISOR_H_
