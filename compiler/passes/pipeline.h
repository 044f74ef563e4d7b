#ifndef KILN_COMPILER_PASSES_PIPELINE_H_
#define KILN_COMPILER_PASSES_PIPELINE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pass.h"

namespace kiln {

struct PassTime {
  std::string_view pass;
  absl::Duration time;
};

struct PipelineOptions {
  // Checks the graph after each pass, and names the pass that broke it.
  bool verify = false;
  // If set, receives an entry for each pass that ran.
  std::vector<PassTime>* times = nullptr;
};

// Takes a functional graph through every pass that the flags leave on.
absl::StatusOr<LaunchList> RunPipeline(Graph graph, const PassContext& context,
                                       const PipelineOptions& options = {});

// Runs the named passes, whatever the flags switch, and verifies after each. Those from `cluster`
// on must be in the pipeline's order.
absl::StatusOr<Graph> RunPasses(Graph graph, absl::Span<const std::string> passes,
                                const PassContext& context);

// In the pipeline's order.
std::vector<std::string_view> PassNames();

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_PIPELINE_H_
