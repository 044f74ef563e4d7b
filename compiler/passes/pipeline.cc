#include "compiler/passes/pipeline.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "compiler/ir/nearest_name.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/cluster.h"
#include "compiler/passes/cse.h"
#include "compiler/passes/expand.h"
#include "compiler/passes/flatten.h"
#include "compiler/passes/fold.h"
#include "compiler/passes/kernels.h"
#include "compiler/passes/layout.h"
#include "compiler/passes/order.h"
#include "compiler/passes/pack.h"
#include "compiler/passes/pin_symbols.h"
#include "compiler/passes/select.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/split.h"
#include "compiler/passes/to_graph.h"
#include "compiler/passes/updates.h"

namespace kiln {
namespace {

// A pass works on the graph, on the launches, or makes the one from the other.
struct Pass {
  std::string_view name;
  absl::Status (*on_graph)(Graph&, const PassContext&) = nullptr;
  LaunchList (*list_launches)(Graph, const PassContext&) = nullptr;
  absl::Status (*on_launches)(LaunchList&, const PassContext&) = nullptr;
};

template <void (*kChange)(LaunchList&)>
absl::Status Infallibly(LaunchList& list, const PassContext&) {
  kChange(list);
  return absl::OkStatus();
}

constexpr Pass kPipeline[] = {
    // Down to primitives, but for the ops that are to stay as they are.
    {.name = "flatten", .on_graph = Flatten},
    {.name = "fallback", .on_graph = Fallback},
    {.name = "select", .on_graph = SelectOps},
    {.name = "expand", .on_graph = Expand},

    // Less work.
    {.name = "pin_symbols", .on_graph = PinSymbols},
    {.name = "fold", .on_graph = FoldConstants},
    {.name = "simplify", .on_graph = Simplify},
    {.name = "cse", .on_graph = EliminateCommonSubexpressions},
    {.name = "layout", .on_graph = ChooseLayouts},
    {.name = "dce", .on_graph = EliminateDeadCode},

    // Fewer launches, and fewer bytes between them.
    {.name = "cluster", .list_launches = Cluster},
    {.name = "split", .on_launches = Split},
    {.name = "copy", .on_launches = InsertCopies},
    {.name = "pack", .on_launches = Pack},

    // From values to memory that is overwritten.
    {.name = "order", .on_launches = Infallibly<OrderLaunches>},
    {.name = "in_place", .on_launches = UpdateInPlace},
    {.name = "write_back", .on_launches = Infallibly<WriteBack>},

    {.name = "custom", .on_launches = AssignKernels},
};

// A graph on its way through the passes.
class Planning {
 public:
  Planning(Graph graph, const PassContext& context, PipelineOptions options)
      : graph_(std::move(graph)), context_(context), options_(options) {}

  absl::Status Run(const Pass& pass) {
    const absl::Time start = options_.times ? absl::Now() : absl::Time();
    ABSL_RETURN_IF_ERROR(Apply(pass));
    if (options_.times) options_.times->push_back({pass.name, absl::Now() - start});
    if (!options_.verify) return absl::OkStatus();
    const absl::StatusOr<Graph> graph = AsGraph();
    const absl::Status valid = graph.ok() ? Verify(*graph) : graph.status();
    if (valid.ok()) return valid;
    return absl::InternalError(
        absl::StrCat("the pass ", pass.name, " broke the graph: ", valid.message()));
  }

  absl::StatusOr<Graph> AsGraph() const { return list_ ? ToGraph(*list_) : graph_; }
  LaunchList TakeLaunches() { return *std::move(list_); }

 private:
  absl::Status Apply(const Pass& pass) {
    if (pass.on_graph) return pass.on_graph(graph_, context_);
    if (pass.list_launches) list_ = pass.list_launches(std::move(graph_), context_);
    if (!list_) list_ = ListUnfused(std::move(graph_));
    return pass.on_launches ? pass.on_launches(*list_, context_) : absl::OkStatus();
  }

  Graph graph_;
  std::optional<LaunchList> list_;
  const PassContext& context_;
  const PipelineOptions options_;
};

absl::StatusOr<const Pass*> FindPass(std::string_view name) {
  for (const Pass& pass : kPipeline) {
    if (pass.name == name) return &pass;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no pass \"", name, "\"", DidYouMean(name, PassNames())));
}

// What must have run for `pass` to be right.
std::vector<std::string_view> Prerequisites(const Pass& pass) {
  if (pass.on_graph) return {};
  if (pass.name == "in_place" || pass.name == "write_back") return {"flatten", "dce", "copy"};
  return {"flatten", "dce"};
}

// The named passes, with what they need.
absl::StatusOr<std::vector<const Pass*>> Sequence(absl::Span<const std::string> names) {
  std::vector<const Pass*> sequence;
  for (const std::string& name : names) {
    ABSL_ASSIGN_OR_RETURN(const Pass* pass, FindPass(name));
    const Pass* last = sequence.empty() || sequence.back()->on_graph ? nullptr : sequence.back();
    if (last != nullptr && pass <= last) {
      return absl::InvalidArgumentError(
          absl::StrCat("the pass ", name, " cannot run after ", last->name));
    }
    for (std::string_view needed : Prerequisites(*pass)) {
      ABSL_ASSIGN_OR_RETURN(const Pass* prerequisite, FindPass(needed));
      const bool is_due =
          prerequisite->on_graph ? last == nullptr : !absl::c_linear_search(sequence, prerequisite);
      if (is_due) sequence.push_back(prerequisite);
    }
    sequence.push_back(pass);
  }
  return sequence;
}

}  // namespace

absl::StatusOr<LaunchList> RunPipeline(Graph graph, const PassContext& context,
                                       const PipelineOptions& options) {
  Planning planning(std::move(graph), context, options);
  for (const Pass& pass : kPipeline) {
    if (context.flags.Runs(pass.name)) ABSL_RETURN_IF_ERROR(planning.Run(pass));
  }
  return planning.TakeLaunches();
}

absl::StatusOr<Graph> RunPasses(Graph graph, absl::Span<const std::string> passes,
                                const PassContext& context) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<const Pass*> sequence, Sequence(passes));
  Planning planning(std::move(graph), context, {.verify = true});
  for (const Pass* pass : sequence) ABSL_RETURN_IF_ERROR(planning.Run(*pass));
  return planning.AsGraph();
}

std::vector<std::string_view> PassNames() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPipeline) names.push_back(pass.name);
  return names;
}

}  // namespace kiln
