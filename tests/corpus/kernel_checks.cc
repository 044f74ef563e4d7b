#include "tests/corpus/kernel_checks.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/conformance/cases.h"
#include "client/session.h"
#include "compiler/frontend/load.h"
#include "compiler/info/reader.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/rewrite.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/random_inputs.h"
#include "proto/program.pb.h"
#include "runtime/loaded_program.h"
#include "tests/aarch64/device.h"
#include "tests/corpus/disguise.h"

namespace kiln {
namespace {

constexpr uint64_t kSeed = 1;

absl::StatusOr<Graph> ReadCanonicalBody(std::string_view kernel_info) {
  ABSL_ASSIGN_OR_RETURN(const Graph graph, ReadKernelInfo(kernel_info));
  const Node& fused = *std::ranges::find(graph.nodes, Op::kFused, &Node::op);
  ABSL_ASSIGN_OR_RETURN(Graph body, ExpandComposites(*fused.body));
  ABSL_ASSIGN_OR_RETURN(body, Functionalize(body));
  return Canonicalize(body).graph;
}

absl::StatusOr<CompiledProgram> Compile(Client& client, std::string_view kernel_info,
                                        const CompileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Graph graph, DecodeGraph(kernel_info, GraphFormat::kKernelInfo));
  ABSL_ASSIGN_OR_RETURN(Model model, LiftConstants(std::move(graph)));
  ABSL_ASSIGN_OR_RETURN(CompiledProgram compiled, client.Compile(std::move(model), options));
  const bool may_be_split = IsAscend(ParseTarget(compiled.program->target()).value());
  if (compiled.kernels.size() == 1 || (may_be_split && !compiled.warnings.empty())) return compiled;
  return absl::InternalError(absl::StrCat("it became ", compiled.kernels.size(), " kernels"));
}

absl::StatusOr<Session::Results> RunOnExecutor(Client& client, const CompiledProgram& compiled,
                                               std::vector<Tensor> inputs) {
  ABSL_ASSIGN_OR_RETURN(const auto session, Session::Open(client.connection(), compiled));
  for (int i = 0; i < compiled.model.user_input_count(); ++i) {
    ABSL_RETURN_IF_ERROR(session->Upload(i, inputs[i]));
  }
  return session->Launch();
}

absl::StatusOr<Session::Results> RunOnEmulator(Client& client, const CompiledProgram& compiled,
                                               std::vector<Tensor> inputs) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<CompiledKernel> kernels,
                        client.GetKernels({compiled.kernels[0].key}, {.code = true}));
  ABSL_ASSIGN_OR_RETURN(
      const LoadedProgram program,
      LoadedProgram::Load(EmulatedAarch64Device(), *compiled.program, {kernels[0].code.get(), 1}));
  Session::Results results;
  for (int input : program.signature().updated_inputs) {
    ABSL_ASSIGN_OR_RETURN(inputs[input], inputs[input].Clone());
    results.updated_inputs[input] = inputs[input];
  }
  ABSL_ASSIGN_OR_RETURN(results.outputs, program.Run(inputs));
  return results;
}

}  // namespace

absl::Status CheckReadingAndWriting(std::string_view kernel_info) {
  ABSL_ASSIGN_OR_RETURN(const Graph body, ReadCanonicalBody(kernel_info));
  ABSL_ASSIGN_OR_RETURN(const Graph disguised, ReadCanonicalBody(Disguise(kernel_info, kSeed)));
  if (Digest(disguised) != Digest(body))
    return absl::InternalError("its disguise reads differently");
  ABSL_ASSIGN_OR_RETURN(const Graph written,
                        ReadCanonicalBody(WriteKernelInfo(body, Target::kAvx2).json));
  if (Digest(written) != Digest(body)) return absl::InternalError("it does not read back the same");
  return absl::OkStatus();
}

std::vector<std::string> Features(std::string_view kernel_info) {
  const Graph body = ReadCanonicalBody(kernel_info).value_or(Graph());
  std::vector<std::string> features;
  std::set<std::string_view> ops;
  for (const Node& node : body.nodes) {
    features.push_back(absl::StrCat(node.op_name(), " ", Name(node.dtype())));
    ops.insert(node.op_name());
  }
  features.push_back(absl::StrJoin(ops, ","));
  return features;
}

bool IsRightlyRefused(const absl::Status& status, std::string_view kernel_info, Target target) {
  return conformance::IsRefusalOfALackedType(status, ReadCanonicalBody(kernel_info).value(),
                                             target);
}

absl::StatusOr<CompiledProgram> CheckCompiling(Client& client, std::string_view kernel_info,
                                               CompileOptions options) {
  options.parts.info = true;
  ABSL_ASSIGN_OR_RETURN(CompiledProgram compiled, Compile(client, kernel_info, options));
  ABSL_ASSIGN_OR_RETURN(const CompiledProgram again,
                        Compile(client, compiled.kernels[0].info, options));
  if (again.kernels[0].key == compiled.kernels[0].key) return compiled;
  return absl::InternalError("its written info compiles to another key");
}

int64_t TensorBytes(const CompiledProgram& compiled) {
  const Graph& graph = compiled.model.graph;
  Dim bytes = 0;
  for (NodeId id = 0; id < graph.input_count; ++id) bytes = bytes + graph[id].type.tensor.bytes();
  for (const Graph::Output& output : graph.outputs)
    bytes = bytes + graph[output.value].type.tensor.bytes();
  return bytes.Substitute([](std::string_view) { return Dim(1); }).constant();
}

absl::Status CheckRunning(Client& client, const CompiledProgram& compiled) {
  const Model& model = compiled.model;
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, RandomInputs(model.graph, kSeed));
  inputs.resize(model.user_input_count());
  for (const Weight& weight : model.weights) inputs.push_back(weight.Dense().value());
  const bool is_emulated =
      compiled.program->target() == Name(Target::kAarch64) && !HostCanRun(Target::kAarch64);
  ABSL_ASSIGN_OR_RETURN(const Session::Results results,
                        (is_emulated ? RunOnEmulator : RunOnExecutor)(client, compiled, inputs));
  ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(model.graph, inputs));
  for (const auto& [input, tensor] : results.updated_inputs) inputs[input] = tensor;
  ABSL_ASSIGN_OR_RETURN(const Comparison comparison, Compare(reference, results.outputs, inputs));
  ABSL_RETURN_IF_ERROR(comparison.ToStatus());

  // Inputs that stay as they were are always decided, so they do not count.
  int64_t computed = 0;
  for (const Tensor& output : results.outputs) computed += output.elements();
  for (const auto& [input, tensor] : results.updated_inputs) computed += tensor.elements();
  if (2 * comparison.undecided <= computed) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(comparison.undecided, " of ", computed, " elements are undecided"));
}

absl::Status CheckCacheHit(Client& client, std::string_view kernel_info,
                           const CompileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const CompiledProgram compiled,
                        Compile(client, Disguise(kernel_info, kSeed + 1), options));
  if (compiled.kernels[0].cache == CacheOutcome::kHit) return absl::OkStatus();
  return absl::InternalError("renamed and reordered, it misses the cache after a restart");
}

}  // namespace kiln
