#ifndef KILN_CLIENT_ATTEMPT_H_
#define KILN_CLIENT_ATTEMPT_H_

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/connection.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/completion_queue.h"
#include "grpcpp/support/async_unary_call.h"

namespace kiln {

inline constexpr absl::Duration kCancelCheckInterval = absl::Milliseconds(50);

inline absl::Status CallCancelled() { return absl::CancelledError("the call was cancelled"); }

// A call's status, in words that say which server did not answer or which limit was met. An empty
// address is the embedded server's.
absl::Status ExplainStatus(const grpc::Status& status, std::string_view address);

// One turn of Connection::Retry: any number of calls, all to one server.
struct Attempt {
  std::shared_ptr<grpc::Channel> channel;
  std::string address;
  Connection::CallOptions options;
  absl::Time connect_by = absl::InfiniteFuture();

  // The exchange sets these, to say what came of it.
  bool queue_full = false;
  // The server answered with an error of its own, so each of the others is worth one try.
  bool another_may_do = false;
  bool caused_compile = false;

  // Its calls set these, if they have to wait.
  bool was_connected = false;
  bool too_slow_to_connect = false;
  // What the server's log calls the last call that ended, if it has a log.
  std::string request_id;

  // Adds that to an error.
  absl::Status WithRequestId(absl::Status status) const;

  bool GotNoAnswer(const absl::Status& status) const {
    return absl::IsUnavailable(status) && !another_may_do;
  }

  // `method` is a stub's, such as &v1::Compiler::Stub::AsyncCompile.
  template <typename Stub, typename Request, typename Response>
  absl::Status Call(std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> (Stub::*method)(
                        grpc::ClientContext*, const Request&, grpc::CompletionQueue*),
                    const Request& request, Response* response);
};

// What one call or stream needs to wait in a way that can be cancelled, one operation at a time.
class PendingCall {
 public:
  explicit PendingCall(Attempt* attempt);

  grpc::ClientContext* context() { return &context_; }
  grpc::CompletionQueue* queue() { return &queue_; }

  // Waits for the operation under way, and says whether it succeeded.
  bool Await();
  // The only method that is thread-safe.
  void Cancel();
  // For the call's final status.
  absl::Status Explain(const grpc::Status& status);

 private:
  // An ordinary queue would poll a set of sockets that the process shares with the children that it
  // forks. The event engine does all the polling that is needed.
  class Queue : public grpc::CompletionQueue {
   public:
    Queue() : CompletionQueue({GRPC_CQ_CURRENT_VERSION, GRPC_CQ_NEXT, GRPC_CQ_NON_POLLING}) {}
  };

  void Check();

  Attempt& attempt_;
  gpr_timespec next_check_;
  Queue queue_;
  grpc::ClientContext context_;
  std::atomic<bool> cancelled_;
};

template <typename Stub, typename Request, typename Response>
absl::Status Attempt::Call(std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> (
                               Stub::*method)(grpc::ClientContext*, const Request&,
                                              grpc::CompletionQueue*),
                           const Request& request, Response* response) {
  PendingCall call(this);
  Stub stub(channel);
  grpc::Status status;
  const auto reply = (stub.*method)(call.context(), request, call.queue());
  reply->Finish(response, &status, &call);
  call.Await();
  return call.Explain(status);
}

}  // namespace kiln

#endif  // KILN_CLIENT_ATTEMPT_H_
