#ifndef KILN_SERVER_OBSERVE_OBSERVED_CALL_H_
#define KILN_SERVER_OBSERVE_OBSERVED_CALL_H_

#include <string_view>

#include "server/observe/monitor.h"
#include "server/observe/request.h"

namespace grpc {
class ServerContextBase;
class Status;
}  // namespace grpc

namespace kiln {

// Follows one RPC for the monitor, and tells the client its id in the trailing metadata.
class ObservedCall {
 public:
  // `method` must be a literal.
  ObservedCall(Monitor* monitor, grpc::ServerContextBase* context, std::string_view method);

  Work& work() { return request_.work; }

  // Call this once, just before the RPC finishes with `status`, which it passes on.
  grpc::Status End(grpc::Status status);

 private:
  Monitor* monitor_;
  Request request_;
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_OBSERVED_CALL_H_
