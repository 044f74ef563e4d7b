#include "client/attempt.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpc/support/time.h"

namespace kiln {
namespace {

// The cause ends a long account of gRPC's attempts.
std::string Cause(std::string_view account) {
  if (absl::StrContains(account, "WRONG_VERSION_NUMBER") ||
      absl::StrContains(account, "wrong version number")) {
    return "it does not use TLS";
  }
  if (absl::StrContains(account, "is not in peer certificate")) {
    return "its certificate is for another name, which --tls-server-name can give";
  }
  if (absl::StrContains(account, "http1.x server") || absl::StrContains(account, "ALPN")) {
    return "it does not speak gRPC: give the port of the server's --listen, not of its --http";
  }
  if (absl::StrContains(account, "errors resolving")) return "the name is not found";
  const size_t last = account.rfind(": ");
  const std::string_view cause = last == account.npos ? account : account.substr(last + 2);
  // Either end of a TLS connection hangs up without a word on a peer that it does not accept.
  const bool hung_up = absl::StartsWith(account, "failed to connect") &&
                       (absl::StrContains(cause, "closed") || absl::StrContains(cause, "reset"));
  return absl::StrCat(
      cause, hung_up ? " (if it uses TLS, check --tls-ca-file and any client certificate)" : "");
}

std::string RequestId(const grpc::ClientContext& ended) {
  const auto& trailers = ended.GetServerTrailingMetadata();
  const auto found = trailers.find("kiln-request-id");
  if (found == trailers.end() || !std::ranges::all_of(found->second, absl::ascii_isxdigit))
    return "";
  return {found->second.begin(), found->second.end()};
}

gpr_timespec NextCheck() {
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_millis(absl::ToInt64Milliseconds(kCancelCheckInterval), GPR_TIMESPAN));
}

}  // namespace

absl::Status ExplainStatus(const grpc::Status& status, std::string_view address) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string message = status.error_message();
  const std::string server =
      address.empty() ? "the embedded server" : absl::StrCat("the server at ", address);
  if (code == absl::StatusCode::kUnavailable) {
    return {code, absl::StrCat("no answer from ", server, ": ", Cause(message))};
  }
  if (code == absl::StatusCode::kDeadlineExceeded && message == "Deadline Exceeded") {
    return {code, absl::StrCat(server, " did not answer in time")};
  }
  if (code == absl::StatusCode::kUnauthenticated || code == absl::StatusCode::kPermissionDenied) {
    return {code, absl::StrCat(server, " refused the call: ", message)};
  }
  if (absl::StrContains(message, "larger than max")) {
    return {code, absl::StrCat("the request is too large for the --max-graph-size of ", server,
                               ": ", message)};
  }
  return {code, message};
}

absl::Status Attempt::WithRequestId(absl::Status status) const {
  if (status.ok() || request_id.empty()) return status;
  return {status.code(), absl::StrCat(status.message(), " (request ", request_id, ")")};
}

PendingCall::PendingCall(Attempt* attempt) : attempt_(*attempt), next_check_(NextCheck()) {
  const absl::Time deadline = attempt_.options.deadline;
  if (deadline != absl::InfiniteFuture()) context_.set_deadline(absl::ToChronoTime(deadline));
}

bool PendingCall::Await() {
  void* tag = nullptr;
  bool ok = false;
  do {
    // The interval spans operations, so that a long run of quick ones can be cancelled too.
    if (gpr_time_cmp(gpr_now(GPR_CLOCK_MONOTONIC), next_check_) >= 0) Check();
  } while (queue_.AsyncNext(&tag, &ok, next_check_) == grpc::CompletionQueue::TIMEOUT);
  return ok;
}

void PendingCall::Check() {
  const CancelCheck& wants_to_cancel = attempt_.options.cancelled;
  if (!cancelled_ && wants_to_cancel && wants_to_cancel()) Cancel();
  next_check_ = NextCheck();
  if (attempt_.was_connected || attempt_.address.empty()) return;
  const grpc_connectivity_state state = attempt_.channel->GetState(/*try_to_connect=*/false);
  attempt_.was_connected = state == GRPC_CHANNEL_READY;
  if (state == GRPC_CHANNEL_CONNECTING && absl::Now() >= attempt_.connect_by) {
    attempt_.too_slow_to_connect = true;
    context_.TryCancel();
  }
}

void PendingCall::Cancel() {
  cancelled_ = true;
  context_.TryCancel();
}

absl::Status PendingCall::Explain(const grpc::Status& status) {
  attempt_.request_id = RequestId(context_);
  // Whoever asked for this has been told of it, even if the answer came first.
  if (cancelled_) return CallCancelled();
  if (status.error_code() != grpc::CANCELLED) return ExplainStatus(status, attempt_.address);
  return ExplainStatus({grpc::UNAVAILABLE, attempt_.too_slow_to_connect ? "connecting timed out"
                                                                        : "it dropped the call"},
                       attempt_.address);
}

}  // namespace kiln
