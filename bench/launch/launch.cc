// What a launch costs beyond its kernels, in this process, and what a session costs to open:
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

void OpenAndCloseSession(benchmark::State& state) {
  const CompiledProgram program = Negation();
  for (auto _ : state) CHECK_OK(Session::Open(SharedClient().connection(), program));
}
BENCHMARK(OpenAndCloseSession)->UseRealTime();

}  // namespace
}  // namespace kiln

BENCHMARK_MAIN();
