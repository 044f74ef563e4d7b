// A libFuzzer target for each of Kiln's parsers; KILN_FUZZ names the one to run. Whatever a graph
// parser accepts goes on through the planner and the schedule, as it would in a worker.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "client/npy.h"
#include "compiler/flags.h"
#include "compiler/frontend/load.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/plan.h"
#include "compiler/schedule/schedule.h"
#include "compiler/tbe/registry.h"

namespace kiln {
namespace {

void CheckAndPlan(const Graph& graph) {
  CHECK_OK(Verify(graph));
  const std::string text = ToText(graph);
  CHECK_OK(ParseGraph(text).status()) << text;

  const absl::StatusOr<Graph> functional = Functionalize(graph);
  if (!functional.ok()) return;
  const absl::StatusOr<Plan> plan = PlanGraph(Canonicalize(*functional).graph, Target::kAvx512, {});
  CHECK(!absl::IsInternal(plan.status())) << plan.status();
  if (!plan.ok()) return;
  for (const PlannedKernel& kernel : plan->kernels) {
    schedule::ScheduleKernel(kernel.body, {16, 1 << 15, 1 << 20, 1 << 25}).IgnoreError();
  }
}

void FuzzGraph(GraphFormat format, std::string_view bytes) {
  const absl::StatusOr<Graph> graph = DecodeGraph(bytes, format);
  if (graph.ok()) CheckAndPlan(*graph);
}

void FuzzModel(ModelFormat format, std::string_view bytes) {
  const absl::StatusOr<Model> model = DecodeModel(bytes, format);
  if (model.ok()) CheckAndPlan(model->graph);
}

void FuzzFlags(std::string_view text) {
  const std::string canonical = ParseFlags(text).Canonical();
  CHECK_EQ(ParseFlags(canonical).Canonical(), canonical);
}

void FuzzNpy(std::string_view bytes) {
  static const int file = memfd_create("npy", 0);
  CHECK(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == bytes.size());
  ReadNpy(absl::StrCat("/proc/self/fd/", file)).IgnoreError();
}

using Fuzzer = std::function<void(std::string_view)>;

Fuzzer ChosenFuzzer() {
  const std::map<std::string_view, Fuzzer> fuzzers = {
      {"ir_text", std::bind_front(FuzzGraph, GraphFormat::kIrText)},
      {"kernel_info", std::bind_front(FuzzGraph, GraphFormat::kKernelInfo)},
      {"graph_proto", std::bind_front(FuzzGraph, GraphFormat::kBinaryProto)},
      {"mindir", std::bind_front(FuzzModel, ModelFormat::kMindIr)},
      {"onnx", std::bind_front(FuzzModel, ModelFormat::kOnnx)},
      {"flags", FuzzFlags},
      {"npy", FuzzNpy},
      {"op_registry", [](std::string_view text) { tbe::Registry::Parse(text).IgnoreError(); }},
  };
  const char* name = std::getenv("KILN_FUZZ");
  CHECK(name != nullptr && fuzzers.contains(name)) << "KILN_FUZZ must name a parser";
  return fuzzers.at(name);
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const kiln::Fuzzer fuzzer = kiln::ChosenFuzzer();
  fuzzer({reinterpret_cast<const char*>(data), size});
  return 0;
}
