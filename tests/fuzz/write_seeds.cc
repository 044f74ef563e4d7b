// Usage: write_seeds FOLDER
// Writes valid inputs for the fuzzers to start from, in a subfolder for each parser.

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/npy.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/graph_proto.h"
#include "compiler/ir/op_table.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/text.h"
#include "compiler/mindir/rules.h"
#include "proto/graph.pb.h"
#include "tests/conformance/generator.h"
#include "tests/mindir/model_writer.h"

namespace kiln {
namespace {

constexpr std::string_view kFlags =
    "--opt_level=2 --fusion_ops_level=1 --enable_expand_ops=Softmax,GeLU --disable_cluster_ops=Exp "
    "--enable_cluster_ops_only=Add --disable_pass=split.graph_kernel_splitter,pack,1.4 "
    "--composite_op_limit_size=20 --enable_ge_limits --dump_as_text=off";

constexpr std::string_view kRegistry =
    R"({"op_name": "Add", "imply_type": "TBE", "kernel_name": "add", "fusion_type": "ELEMWISE", )"
    R"("dynamic_shape": false, "inputs": [{"index": 0, "name": "x", "param_type": "dynamic", )"
    R"("reshape_type": "NC"}], "outputs": [{"index": 0, "name": "y", "param_type": "required"}], )"
    R"("attr": [{"name": "n", "param_type": "optional", "type": "int", "default_value": "1"}], )"
    R"("dtype_format": [[["float16", "DefaultFormat"], ["float16", "NC1HWC0"]]]})";

// A call of the op that need not be valid, but puts its name and attributes in the fuzzer's reach.
std::string Call(const OpDef& op) {
  std::string text = absl::StrCat("graph(x: float32[2,3,n,4]) { return ", op.name, "(");
  for (int i = 0; i < op.arity.min; ++i) absl::StrAppend(&text, i == 0 ? "x" : ", x");
  for (const AttributeDef& attribute : op.attributes) {
    if (!attribute.default_value) absl::StrAppend(&text, ", ", attribute.name, "=1");
  }
  return text + ") }";
}

// Likewise, with as many integers after the tensors as the op's rule names options.
std::string MindIrCall(const mindir::Rule& rule) {
  mindir::ModelWriter m;
  const std::string x = m.Input("x", {-1, 2, 4, 2}), w = m.Weight("w", {1, 2});
  std::vector<std::string> operands;
  for (const std::string_view name : absl::StrSplit(rule.operands, ' ', absl::SkipEmpty())) {
    operands.push_back(name == "_" ? x : m.Integers({1}));
  }
  const OpDef* def = FindOp(rule.target.empty() ? rule.op : rule.target);
  if (operands.empty()) operands.resize(def ? def->arity.min : 1, x);
  const std::string results = m.Op("MakeTuple", {m.Op(rule.op, operands), m.Op("Load", {w}, {2})});
  m.Op("TupleGetItem", {results, m.Integer(0)});
  return m.bytes();
}

void WriteSeeds(const std::filesystem::path& folder) {
  int count = 0;
  const auto path = [&](const char* parser) {
    std::filesystem::create_directories(folder / parser);
    return folder / parser / absl::StrCat("seed", count++);
  };
  const auto write_graph = [&](const Graph& graph) {
    v1::Graph proto;
    ToProto(graph, &proto);
    std::ofstream(path("graph_proto")) << proto.SerializeAsString();
  };

  std::ofstream(path("flags")) << kFlags;
  std::ofstream(path("op_registry")) << kRegistry;
  for (const mindir::Rule& rule : mindir::AllRules())
    std::ofstream(path("mindir")) << MindIrCall(rule);
  for (const OpDef& op : AllOps()) {
    std::ofstream(path("ir_text")) << Call(op);
    if (const absl::StatusOr<Graph> graph = ParseGraph(Call(op)); graph.ok()) write_graph(*graph);
  }
  for (int seed = 0; seed < 100; ++seed) {
    const RandomCase test = GenerateCase(seed, /*max_steps=*/4);
    std::ofstream(path("ir_text")) << ToText(test.graph);
    write_graph(test.graph);
    const Graph body =
        Canonicalize(Functionalize(ExpandComposites(test.graph).value()).value()).graph;
    std::ofstream(path("kernel_info")) << WriteKernelInfo(body, Target::kAvx2).json;
    if (test.inputs[0].byte_size() < 500) CHECK_OK(WriteNpy(path("npy"), test.inputs[0]));
  }
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2) << "usage: write_seeds FOLDER";
  kiln::WriteSeeds(argv[1]);
}
