// Runs the cases that the scripts in testing/ have worked out with NumPy.

#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/text.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

absl::StatusOr<std::vector<Tensor>> Literals(const std::string& text) {
  ABSL_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(text));
  std::vector<Tensor> literals;
  for (const Node& node : graph.nodes) literals.push_back(*node.literal);
  return literals;
}

absl::Status Agree(const Reference& reference, const std::vector<Tensor>& results) {
  ABSL_ASSIGN_OR_RETURN(const Comparison comparison, Compare(reference, results, {}));
  return comparison.ToStatus();
}

absl::Status RunCase(const Graph& graph, const std::string& inputs_text,
                     const std::string& wanted_text) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, Literals(inputs_text));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> wanted, Literals(wanted_text));
  ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(graph, inputs));
  std::vector<Tensor> got;
  for (const auto& output : reference.outputs) got.push_back(output.value);
  for (const auto& input : reference.inputs) {
    if (input.is_result) got.push_back(input.value);
  }
  // The bounds are the script's, so that the evaluator does not judge itself.
  Reference numpy;
  for (size_t i = 0; i < wanted.size(); i += 2)
    numpy.outputs.push_back({"", wanted[i], wanted[i + 1]});
  return Agree(numpy, got);
}

// Adds the ops that the cases use to `used`.
void RunCases(const std::string& name, std::set<const OpDef*>& used) {
  std::ifstream file("compiler/reference/" + name + ".txt");
  for (std::string text, inputs, wanted; getline(getline(getline(file, text), inputs), wanted);) {
    const absl::StatusOr<Graph> graph = ParseGraph(text);
    EXPECT_EQ(graph.ok() ? RunCase(*graph, inputs, wanted) : graph.status(), absl::OkStatus())
        << text;
    if (!graph.ok()) continue;
    for (const Node& node : graph->nodes) used.insert(node.def);
  }
}

TEST(NumPyTest, EveryOpAgrees) {
  std::set<const OpDef*> used;
  for (const char* name : {"primitive_cases", "composite_cases", "training_cases", "model_cases"})
    RunCases(name, used);
  for (const OpDef& def : AllOps()) {
    // Changes of device format have their own tests.
    const bool computes = def.op == Op::kComposite ? !def.FindAttribute("dst_format")
                                                   : def.op >= Op::kIota && def.op < Op::kMakeTuple;
    EXPECT_TRUE(!computes || used.contains(&def)) << def.name;
  }
}

}  // namespace
}  // namespace kiln
