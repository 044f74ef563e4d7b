// How long planning takes, how that grows with the graph, and how quickly input past a limit is
// refused.
//
//   ./bazelw run //bench/planning

#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "compiler/frontend/load.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/ir/text.h"
#include "compiler/plan.h"
#include "examples/transformer.h"
#include "proto/graph.pb.h"
#include "server/worker/allocator.h"

namespace kiln {
namespace {

const TensorType kMatrix = {DType::kFloat32, {256, 256}};

Graph Chain(int nodes) {
  Builder b;
  Value x = b.Input("x", kMatrix);
  const Value y = b.Input("y", kMatrix);
  while (b.graph().size() < nodes) x = b.Add("Tanh", {x * y + y});
  b.Output(x);
  return std::move(b).Finish().value();
}

// One value with many readers, whose results meet again in a sum.
Graph Fan(int nodes) {
  Builder b;
  const Value hub = b.Add("Exp", {b.Input("x", kMatrix)});
  Value sum = hub;
  for (int i = 2; b.graph().size() < nodes; ++i) sum = sum + b.Add("Tanh", {hub * i});
  b.Output(sum);
  return std::move(b).Finish().value();
}

Graph Layers(int nodes) {
  const auto step = [](int layers) {
    return Functionalize(TransformerStep({.layers = layers}).value()).value();
  };
  const int nodes_per_layer =
      Canonicalize(step(2)).graph.size() - Canonicalize(step(1)).graph.size();
  return step(nodes / nodes_per_layer + 1);
}

// What a request costs: a worker that has never seen the graph reads it and plans it, once.
void PlanOnce(benchmark::State& state, Graph (*make)(int nodes)) {
  const std::string bytes = [&] {
    v1::Graph proto;
    ToProto(Canonicalize(make(state.range(0))).graph, &proto);
    return proto.SerializeAsString();
  }();
  malloc_trim(0);
  for (auto _ : state) {
    const pid_t worker = fork();
    if (worker == 0) {
      const Graph graph = DecodeGraph(bytes, GraphFormat::kBinaryProto).value();
      _exit(PlanGraph(Canonicalize(graph).graph, Target::kAvx512, {}).ok() ? 0 : 1);
    }
    int status;
    rusage usage;
    CHECK(wait4(worker, &status, 0, &usage) == worker && status == 0);
    state.counters["peak_MiB"] = usage.ru_maxrss / 1024.0;
  }
}

// The passes alone, again and again, so that a graph that fits in the cache stays there.
void PlanRepeatedly(benchmark::State& state, Graph (*make)(int nodes)) {
  const Graph graph = Canonicalize(make(state.range(0))).graph;
  for (auto _ : state) {
    const Plan plan = PlanGraph(graph, Target::kAvx512, {}).value();
    state.counters["launches"] = plan.program.launches_size();
    state.counters["kernels"] = plan.kernels.size();
  }
  state.counters["nodes"] = graph.size();
}

BENCHMARK_CAPTURE(PlanRepeatedly, small, Chain)->Arg(32)->Unit(benchmark::kMicrosecond);

void RegisterPlans() {
  for (auto [way, plan] :
       {std::pair("PlanOnce/", &PlanOnce), {"PlanRepeatedly/", PlanRepeatedly}}) {
    for (auto [name, make] : {std::pair("chain", &Chain), {"fan", Fan}, {"layers", Layers}}) {
      benchmark::RegisterBenchmark(absl::StrCat(way, name), plan, make)
          ->Arg(10'000)
          ->Arg(100'000)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
}

template <typename Attempt>
void TimeRefusal(benchmark::State& state, std::string_view limit, Attempt attempt) {
  for (auto _ : state) {
    const absl::Status status = attempt().status();
    CHECK(absl::StrContains(status.message(), limit)) << status;
  }
}

void RefuseBytes(benchmark::State& state) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / absl::StrCat("kiln-", getpid(), ".kiln");
  std::ofstream(path) << "graph() {";
  std::filesystem::resize_file(path, kMaxGraphBytes + 1);
  TimeRefusal(state, "256", [&] { return LoadModel(path); });
  std::filesystem::remove(path);
}

void RefuseNodes(benchmark::State& state) {
  v1::Graph graph;
  for (int i = 0; i <= kMaxNodes; ++i) graph.add_nodes()->set_op("Exp");
  TimeRefusal(state, absl::StrCat(kMaxNodes), [&] { return FromProto(graph); });
}

void RefuseRank(benchmark::State& state) {
  const std::string text =
      absl::StrCat("graph(x: float32", ToString(Shape(kMaxRank + 1, 1)), ") {}");
  TimeRefusal(state, absl::StrCat("limit of ", kMaxRank), [&] { return ParseGraph(text); });
}

void RefuseNesting(benchmark::State& state) {
  std::string text = "graph() {";
  for (int i = 0; i < 1000 * kMaxNestingDepth; ++i) text += "Fused() graph() {";
  TimeRefusal(state, absl::StrCat("limit of ", kMaxNestingDepth), [&] { return ParseGraph(text); });
}

BENCHMARK(RefuseBytes)->Unit(benchmark::kMicrosecond);
BENCHMARK(RefuseRank)->Unit(benchmark::kMicrosecond);
BENCHMARK(RefuseNesting)->Unit(benchmark::kMicrosecond);
BENCHMARK(RefuseNodes)->Unit(benchmark::kMicrosecond);

}  // namespace

}  // namespace kiln

int main(int argc, char** argv) {
  kiln::TuneAllocatorForCompiling();
  benchmark::Initialize(&argc, argv);
  kiln::RegisterPlans();
  benchmark::RunSpecifiedBenchmarks();
}
