#include "server/supervisor.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace kiln {
namespace {

constexpr int kMaxAttempts = 5;
constexpr absl::Duration kStartTimeLimit = absl::Seconds(20);
// Most jobs end sooner than a new worker starts, so an abandoned one is given this long.
constexpr absl::Duration kAbandonCheckInterval = absl::Milliseconds(100);

}  // namespace

absl::Status Supervisor::EnsureWorker(Abandoned abandoned) {
  if (worker_ && !worker_->HasEnded()) return absl::OkStatus();
  if (worker_) LOG(WARNING) << "an idle worker " << Retire();
  ABSL_ASSIGN_OR_RETURN(worker_, ChildProcess::Start(program_, options_.arguments));
  ++counters_.running;
  if (Receive(absl::Now() + kStartTimeLimit, abandoned).ok()) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the worker ", Retire(), " before it was ready"));
}

absl::StatusOr<std::string> Supervisor::Run(std::string_view job, Abandoned abandoned) {
  ++counters_.busy;
  absl::Cleanup idle = [&] { --counters_.busy; };
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<std::string> reply = Attempt(job, abandoned);
    if (reply.ok() || abandoned()) return reply;
    LOG(WARNING) << reply.status().message();
    const bool died = absl::IsAborted(reply.status()) || absl::IsUnavailable(reply.status());
    if (!died) return reply;
    if (attempt == kMaxAttempts) {
      return absl::Status(reply.status().code(),
                          absl::StrCat(reply.status().message(), " (tried ", attempt, " times)"));
    }
  }
}

void Supervisor::RetireIfGrown() {
  if (worker_ && worker_->ResidentBytes() > options_.max_resident_bytes) Retire();
}

absl::StatusOr<std::string> Supervisor::Attempt(std::string_view job, Abandoned abandoned) {
  ABSL_RETURN_IF_ERROR(EnsureWorker(abandoned));
  const absl::Time deadline = absl::Now() + options_.time_limit;
  const absl::Status sent = worker_->channel().Send(job, deadline);
  absl::StatusOr<std::string> reply = sent.ok() ? Receive(deadline, abandoned) : sent;
  if (reply.ok()) return reply;
  const std::string ending = Retire();
  if (absl::IsDeadlineExceeded(reply.status())) {
    return absl::DeadlineExceededError(
        absl::StrCat("compiling took longer than the server's --compile-timeout=",
                     absl::FormatDuration(options_.time_limit)));
  }
  return absl::IsUnavailable(reply.status()) ? absl::AbortedError("the worker " + ending) : reply;
}

absl::StatusOr<std::string> Supervisor::Receive(absl::Time deadline, Abandoned abandoned) {
  Channel& channel = worker_->channel();
  while (!channel.WaitUntilReadable(std::min(deadline, absl::Now() + kAbandonCheckInterval)) &&
         absl::Now() < deadline) {
    if (abandoned()) return absl::UnavailableError("the job was abandoned");
  }
  return channel.Receive(deadline);
}

std::string Supervisor::Retire() {
  std::string ending = worker_->Stop();
  worker_.reset();
  --counters_.running;
  ++counters_.restarts;
  return ending;
}

}  // namespace kiln
