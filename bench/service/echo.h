#ifndef KILN_BENCH_SERVICE_ECHO_H_
#define KILN_BENCH_SERVICE_ECHO_H_

#include <memory>
#include <string>

#include "client/connection.h"
#include "tests/harness/process.h"

namespace kiln::bench {

// The floor of any request: a process with gRPC and nothing of Kiln's, which answers
// Compiler.GetKernels with the request's own bytes, neither parsed nor copied.
class EchoServer {
 public:
  EchoServer();

  const std::string& address() const { return address_; }
  // With the settings of Kiln's client.
  std::shared_ptr<grpc::Channel> channel() { return connection_->channel().value(); }

 private:
  harness::Process process_;
  std::string address_;
  std::unique_ptr<Connection> connection_;
};

inline constexpr char kEchoMethod[] = "/kiln.v1.Compiler/GetKernels";

}  // namespace kiln::bench

#endif  // KILN_BENCH_SERVICE_ECHO_H_
