// Times cache hits against an empty RPC, and a miss against the same compile in this process, on
// one connection to a real server with its default log. Each case includes parsing the reply.
//
//   ./bazelw run //bench/service

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "bench/service/echo.h"
#include "bench/service/measure.h"
#include "compiler/cpu/compile.h"
#include "compiler/plan.h"
#include "proto/compiler.grpc.pb.h"
#include "proto/health.grpc.pb.h"
#include "tests/harness/test_server.h"

namespace kiln::bench {
namespace {

constexpr int kRounds = 20;
constexpr int kCallsPerRound = 50;

// Compiles a model, and gives the call that asks for it again by its digest.
std::function<void()> Hit(Client& client, v1::Compiler::Stub& stub, int kernels, bool with_code) {
  const CompiledProgram compiled =
      client.Compile(harness::ModelOf(harness::ChainOfKernels(kernels))).value();
  v1::CompileRequest request;
  request.set_target(compiled.program->target());
  request.set_omit_graph(true);
  request.mutable_parts()->set_code(with_code);
  request.add_sources()->set_digest(absl::BytesToHexString(Digest(compiled.canonical.graph)));
  return [&stub, request, kernels] {
    grpc::ClientContext context;
    google::protobuf::Arena arena;
    auto* response = google::protobuf::Arena::Create<v1::CompileResponse>(&arena);
    CHECK(stub.Compile(&context, request, response).ok());
    CHECK_EQ(std::ranges::count(response->results(0).cache(), v1::HIT), kernels);
  };
}

// Small graphs that no cache has seen.
std::vector<Graph> NewGraphs() {
  std::vector<Graph> graphs;
  for (int i = 1; i <= kRounds * kCallsPerRound; ++i) {
    graphs.push_back(Canonicalize(harness::ModelOf(harness::ChainOfKernels(1, i)).graph).graph);
  }
  return graphs;
}

std::function<void()> Miss(Client& client) {
  return [&client, graphs = NewGraphs()]() mutable {
    CHECK(client.Compile({std::move(graphs.back())})->kernels[0].cache == CacheOutcome::kMiss);
    graphs.pop_back();
  };
}

std::function<void()> CompileInProcess() {
  return [graphs = NewGraphs()]() mutable {
    const Plan plan = PlanGraph(graphs.back(), HostTarget(), Flags()).value();
    CHECK_OK(CompileForCpu(plan.kernels[0].body, HostTarget()));
    graphs.pop_back();
  };
}

std::vector<Row> TimeRequests() {
  harness::TestServer server;
  Client& client = server.client();
  const std::shared_ptr<grpc::Channel> channel = client.connection().channel().value();
  v1::Compiler::Stub compiler(channel);
  grpc::health::v1::Health::Stub health(channel);
  EchoServer echo;
  v1::Compiler::Stub bare(echo.channel());

  const auto empty = [&] {
    grpc::ClientContext context;
    v1::GetKernelsResponse response;
    CHECK(bare.GetKernels(&context, {}, &response).ok());
  };
  const auto check_health = [&] {
    grpc::ClientContext context;
    grpc::health::v1::HealthCheckResponse response;
    CHECK(health.Check(&context, {}, &response).ok());
  };
  std::vector<Case> cases = {
      {"empty_rpc", empty},
      {"health_check", check_health},
      {"hit_1_kernel", Hit(client, compiler, 1, false)},
      {"hit_1_kernel_with_code", Hit(client, compiler, 1, true)},
      {"hit_200_kernels", Hit(client, compiler, 200, false)},
      {"hit_200_kernels_with_code", Hit(client, compiler, 200, true)},
      {"miss_1_kernel", Miss(client)},
      {"compile_1_kernel_in_process", CompileInProcess()},
  };
  TimeInTurns(cases, kRounds, kCallsPerRound);
  return CompareWithFirst(cases, "vs_empty_rpc");
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  const bool json = kiln::bench::WantsJson(argc, argv, "Time cache hits against an empty RPC");
  kiln::bench::Print(kiln::bench::TimeRequests(), json);
}
