#ifndef KILN_SERVER_EXECUTOR_SESSION_H_
#define KILN_SERVER_EXECUTOR_SESSION_H_

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/executor/cards.h"
#include "server/executor/executor_process.h"
#include "server/executor/executor_service.h"
#include "server/executor/tensor_store.h"
#include "server/observe/latency.h"
#include "server/observe/request.h"

namespace kiln {
namespace v1 {
class SessionRequest;
class SessionResponse;
}  // namespace v1

// A client's side of a session, as calls that block.
class SessionStream {
 public:
  // Null once the client has finished or gone. The request is valid until the next call.
  virtual const v1::SessionRequest* Read() = 0;
  // Takes the response and leaves it empty.
  virtual absl::Status Write(v1::SessionResponse& response) = 0;
  virtual bool IsCancelled() const = 0;

 protected:
  ~SessionStream() = default;
};

struct SessionContext {
  SessionStream& stream;
  ExecutorProcess& process;
  TensorStore& store;
  Cards& cards;
  const ProgramResolver& resolver;
  absl::Duration time_limit;
  // For the log and the metrics.
  Work& work;
  Latency& launch_latency;
};

// Answers requests as proto/executor.proto describes, and returns the status that ends the stream.
absl::Status ServeSession(const SessionContext& context);

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_SESSION_H_
