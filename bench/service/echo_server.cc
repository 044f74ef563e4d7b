// The program behind EchoServer. It prints its address, and serves until it or its parent is
// killed.

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include <cstdio>

#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "proto/compiler.grpc.pb.h"

namespace {

using kiln::v1::Compiler;

class Echo : public Compiler::WithRawCallbackMethod_GetKernels<Compiler::WithCallbackMethod_Compile<
                 Compiler::WithCallbackMethod_GetStats<Compiler::Service>>> {
  grpc::ServerUnaryReactor* GetKernels(grpc::CallbackServerContext* context,
                                       const grpc::ByteBuffer* request,
                                       grpc::ByteBuffer* response) override {
    *response = *request;
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

}  // namespace

int main() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // As in Kiln's server, so that neither pays for more page faults.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  Echo echo;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.RegisterService(&echo);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto server = builder.BuildAndStart();
  std::printf("127.0.0.1:%d\n", port);
  std::fflush(stdout);
  server->Wait();
}
