#include "server/observe/observed_call.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "grpcpp/server_context.h"
#include "server/auth/gate.h"

namespace kiln {
namespace {

std::string Metadata(const grpc::ServerContextBase& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

// gRPC writes "ipv4:10.0.0.1:80" and "ipv6:%5B::1%5D:80".
std::string Peer(const grpc::ServerContextBase& context) {
  return absl::StrReplaceAll(context.peer(),
                             {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", "["}, {"%5D", "]"}});
}

}  // namespace

ObservedCall::ObservedCall(Monitor* monitor, grpc::ServerContextBase* context,
                           std::string_view method)
    : monitor_(monitor), request_{.method = method, .start = absl::Now()} {
  if (!monitor->logs()) return;
  request_.id = monitor->NewRequestId();
  if (monitor->gate() != nullptr) request_.caller = monitor->gate()->CallerName(*context);
  request_.peer = Peer(*context);
  request_.job = Metadata(*context, "kiln-job");
  request_.rank = Metadata(*context, "kiln-rank");
  // Initial metadata would commit the call, and the client could no longer retry it.
  context->AddTrailingMetadata("kiln-request-id", request_.id);
}

grpc::Status ObservedCall::End(grpc::Status status) {
  request_.duration = std::max(absl::Now() - request_.start, absl::ZeroDuration());
  request_.status = {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  monitor_->Record(std::move(request_));
  return status;
}

}  // namespace kiln
