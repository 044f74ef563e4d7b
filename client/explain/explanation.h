#ifndef KILN_CLIENT_EXPLAIN_EXPLANATION_H_
#define KILN_CLIENT_EXPLAIN_EXPLANATION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/flags.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/graph.h"
#include "compiler/passes/launch_list.h"
#include "compiler/passes/pipeline.h"
#include "tensor/target.h"

namespace kiln {

// How a graph is planned, in its user's names. Planning happens in this process.
class Explanation {
 public:
  static absl::StatusOr<Explanation> Of(const Graph& graph, Target target, const Flags& flags);

  // The launches with the bytes that each moves and saves, why each plain op stayed unfused, and
  // the time that each pass took.
  std::string ToText() const;
  // The launches and the buffers between them, in Graphviz's language.
  std::string ToDot() const;

 private:
  Explanation() = default;

  // A node of the canonical graph, as the user knows it.
  std::string Describe(NodeId origin) const;
  // "Add, Mul x3".
  std::string SummarizeOps(const Launch& launch) const;
  std::string SourceType(const TensorType& type) const;

  std::string LaunchesText() const;
  std::string UnfusedText() const;

  Target target_ = Target::kX86_64;
  Graph source_;
  Canonical canonical_;
  LaunchList list_;
  std::vector<PassTime> times_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_EXPLAIN_EXPLANATION_H_
