#include "server/executor/executor_process.h"

#include <algorithm>
#include <string>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/executor/order.pb.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<ExecutorProcess>> ExecutorProcess::Start(const Executable& program) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ChildProcess> child, ChildProcess::Start(program));
  ABSL_ASSIGN_OR_RETURN(auto memory, SharedMemory::CreateAndSend(child->channel()));
  return std::unique_ptr<ExecutorProcess>(new ExecutorProcess(std::move(child), std::move(memory)));
}

absl::StatusOr<executor::Report> ExecutorProcess::Ask(const executor::Order& order,
                                                      absl::Duration time_limit,
                                                      absl::FunctionRef<bool()> cancelled) {
  constexpr absl::Duration kCancelCheckInterval = absl::Milliseconds(50);
  const absl::Time deadline = absl::Now() + time_limit;
  Channel& channel = child_->channel();
  const absl::Status sent = channel.Send(order.SerializeAsString(), deadline);
  while (sent.ok() && absl::Now() < deadline &&
         !channel.WaitUntilReadable(std::min(deadline, absl::Now() + kCancelCheckInterval))) {
    if (!cancelled()) continue;
    child_->Stop();
    return absl::CancelledError("the session was cancelled");
  }
  const absl::StatusOr<std::string> reply = sent.ok() ? channel.Receive(deadline) : sent;
  executor::Report report;
  if (reply.ok() && report.ParseFromString(*reply)) {
    if (!report.device_lost()) return report;
    child_->Stop();
    LOG(WARNING) << "an executor lost its device: " << report.message();
    return absl::Status(
        static_cast<absl::StatusCode>(report.code()),
        absl::StrCat(report.message(),
                     "; the session and its tensors are gone; nothing was retried"));
  }

  const std::string ending = child_->Stop();
  if (absl::IsDeadlineExceeded(reply.status())) {
    return absl::DeadlineExceededError(
        absl::StrCat("the executor took longer than the server's --launch-timeout=",
                     absl::FormatDuration(time_limit), ", so the session has ended"));
  }
  LOG(WARNING) << "an executor " << ending;
  return absl::AbortedError(absl::StrCat(
      "the executor ", ending, ", so the session and its tensors are gone; nothing was retried"));
}

}  // namespace kiln
