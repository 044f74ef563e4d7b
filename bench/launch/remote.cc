// Times a launch on a real server's executor, which sends the input, negates it and fetches the
// output, against an RPC that echoes the same bytes:
//
//   ./bazelw run //bench/launch:remote

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/log/check.h"
#include "bench/service/echo.h"
#include "bench/service/measure.h"
#include "client/session.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/channel.h"
#include "grpcpp/impl/client_unary_call.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/impl/rpc_method.h"
#include "process/byte_size.h"
#include "tests/harness/test_server.h"

namespace kiln::bench {
namespace {

// The message is built beforehand, and the reply is left in its message.
Case Echo(EchoServer& server, const Tensor& x) {
  google::protobuf::BytesValue request;
  request.set_value(x.bytes());
  return {"echo", [channel = server.channel(), request] {
            using grpc::internal::RpcMethod;
            grpc::ClientContext context;
            google::protobuf::BytesValue reply;
            CHECK(grpc::internal::BlockingUnaryCall(channel.get(),
                                                    RpcMethod(kEchoMethod, RpcMethod::NORMAL_RPC),
                                                    &context, request, &reply)
                      .ok());
            CHECK_EQ(reply.value().size(), request.value().size());
          }};
}

Case Launch(Session& session, const Tensor& x) {
  return {"launch", [&] {
            CHECK_OK(session.Upload(0, x));
            CHECK_EQ(session.Launch().value().outputs[0].As<float>().back(), -x.As<float>().back());
          }};
}

std::vector<Row> TimeLaunches() {
  EchoServer echo;
  harness::TestServer server;
  Client& client = server.client();
  const CompiledProgram program =
      client.Compile(harness::ModelOf("graph g(x: float32[n]) { return Neg(x) }")).value();
  const auto session = Session::Open(client.connection(), program).value();

  std::vector<Row> rows;
  for (const int64_t bytes :
       {64, 4 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20}) {
    const Tensor x = Tensor::Allocate({.shape = {bytes / 4}}).value();
    std::ranges::fill(x.As<float>(), 1.5f);
    std::vector<Case> cases = {Echo(echo, x), Launch(*session, x)};
    TimeInTurns(cases, /*rounds=*/9, std::clamp<int64_t>((16 << 20) / bytes, 1, 100));
    const double floor = Median(cases[0].micros), launch = Median(cases[1].micros);
    rows.push_back({"launch_" + FormatByteSize(bytes),
                    {{"echo_us", floor}, {"median_us", launch}, {"vs_echo", launch / floor}}});
  }
  return rows;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  const bool json = kiln::bench::WantsJson(argc, argv, "Time remote launches against echo RPCs");
  kiln::bench::Print(kiln::bench::TimeLaunches(), json);
}
