// What a launch costs beyond its kernels, in this process and on a real server's executor:
//
//   ./bazelw run //bench/launch

#include <vector>

#include "absl/log/check.h"
#include "benchmark/benchmark.h"
#include "client/local_program.h"
#include "client/session.h"
#include "tests/harness/test_server.h"

namespace kiln {
namespace {

Client& SharedClient() {
  static harness::TestServer server;
  return server.client();
}

CompiledProgram Negation() {
  return SharedClient()
      .Compile(harness::ModelOf("graph g(x: float32[n]) { return Neg(x) }"))
      .value();
}

Tensor Floats(int64_t count) { return Tensor::Allocate({.shape = {count}}).value(); }

void Prepare(benchmark::State& state) {
  const LocalProgram program = LocalProgram::Load(SharedClient(), Negation()).value();
  const TensorType type{.shape = {16}};
  for (auto _ : state) CHECK_OK(program.loaded().Prepare({&type, 1}));
}
BENCHMARK(Prepare);

void LocalLaunch(benchmark::State& state) {
  const LocalProgram program = LocalProgram::Load(SharedClient(), Negation()).value();
  const Tensor x = Floats(state.range(0)), y = Floats(state.range(0));
  const PreparedProgram prepared = program.loaded().Prepare({&x.type(), 1}).value();
  const Tensor workspace = Tensor::Allocate({DType::kUint8, {prepared.workspace_bytes()}}).value();
  void* const buffers[] = {x.data(), y.data()};
  for (auto _ : state) CHECK_OK(prepared.Launch(buffers, workspace.As<std::byte>()));
}
BENCHMARK(LocalLaunch)->Arg(16)->UseRealTime();

// The floor of a remote launch.
void EmptyRpc(benchmark::State& state) {
  for (auto _ : state) CHECK_OK(ChooseExecutorTarget(SharedClient().connection(), "cpu"));
}
BENCHMARK(EmptyRpc)->UseRealTime();

void OpenAndCloseSession(benchmark::State& state) {
  const CompiledProgram program = Negation();
  for (auto _ : state) CHECK_OK(Session::Open(SharedClient().connection(), program));
}
BENCHMARK(OpenAndCloseSession)->UseRealTime();

// Sends the input and fetches the output each time.
void RemoteLaunch(benchmark::State& state) {
  const auto session = Session::Open(SharedClient().connection(), Negation()).value();
  const Tensor x = Floats(state.range(0));
  for (auto _ : state) {
    CHECK_OK(session->Upload(0, x));
    CHECK_OK(session->Launch());
  }
  state.SetBytesProcessed(2 * x.byte_size() * state.iterations());
}
BENCHMARK(RemoteLaunch)->Arg(16)->Arg(1 << 16)->Arg(1 << 20)->Arg(1 << 24)->UseRealTime();

}  // namespace
}  // namespace kiln

BENCHMARK_MAIN();
