#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/run_files.h"
#include "client/cli/server_options.h"
#include "client/session.h"
#include "compiler/reference/compare.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/random_inputs.h"
#include "process/byte_size.h"

namespace kiln {
namespace {

struct RunOptions {
  std::string file;
  Connection::Options server;
  CompileOptions compile;
  std::vector<std::string> inputs;
  bool random_inputs = false;
  int seed = 0;
  std::vector<std::string> dims;
  std::string out;
  bool check = false;
  int repeat = 0;
};

RunOptions ParseOptions(CommandLine& line) {
  RunOptions options;
  line.Argument("FILE", &options.file,
                "An ONNX or MindIR model, a graph proto, IR text or kernel-info JSON");
  AddServerOptions(line, &options.server);
  AddCompileOptions(line, &options.compile);
  line.Option("--input", &options.inputs, "An input's value", "NAME=FILE.npy");
  line.Flag("--random-inputs", &options.random_inputs, "Make up the inputs that are not given");
  line.Option("--seed", &options.seed, "The seed of random inputs");
  line.Option("--dim", &options.dims, "A symbol's size in random inputs", "SYMBOL=N");
  line.Option("--out", &options.out, "Where to write outputs and overwritten inputs", "DIR");
  line.Flag("--check", &options.check, "Compare with the reference evaluator");
  line.Option("--repeat", &options.repeat, "Time this many more launches", 0, 1'000'000);
  line.Parse();
  return options;
}

// The user's inputs. Their types are known first, so that a launch that cannot work is refused
// before memory is spent on random values.
class Inputs {
 public:
  Inputs(const Model& model, const RunOptions& options) : model_(model), options_(options) {}

  absl::StatusOr<std::vector<TensorType>> ChooseTypes() {
    ABSL_ASSIGN_OR_RETURN(given_, ReadInputs(model_, options_.inputs));
    ABSL_ASSIGN_OR_RETURN(sizes_, ReadSymbolSizes(model_, options_.dims, given_));
    if (NeedsRandom() && options_.random_inputs) {
      ABSL_ASSIGN_OR_RETURN(sizes_, ChooseSymbolSizes(model_.graph, options_.seed, sizes_));
    }
    std::vector<TensorType> types;
    for (int i = 0; i < model_.user_input_count(); ++i) {
      ABSL_ASSIGN_OR_RETURN(types.emplace_back(), TypeOf(i));
    }
    return types;
  }

  absl::StatusOr<std::vector<Tensor>> Values() const {
    std::vector<Tensor> values;
    if (NeedsRandom()) {
      ABSL_ASSIGN_OR_RETURN(values, RandomInputs(model_.graph, options_.seed, sizes_));
    }
    values.resize(model_.user_input_count());
    for (const auto& [input, tensor] : given_) values[input] = tensor;
    return values;
  }

 private:
  bool NeedsRandom() const { return given_.size() < model_.user_input_count(); }

  absl::StatusOr<TensorType> TypeOf(int input) const {
    if (given_.contains(input)) return given_.at(input).type();
    const Node& node = model_.graph[input];
    if (!options_.random_inputs) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "input '%s', a %s, has no value: give --input=%s=FILE.npy or --random-inputs", node.name,
          node.type.ToString(), node.name));
    }
    ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, Resolve(node.shape(), sizes_));
    return TensorType{node.dtype(), {sizes.begin(), sizes.end()}};
  }

  const Model& model_;
  const RunOptions& options_;
  std::map<int, Tensor> given_;
  SymbolSizes sizes_;
};

void PrintKernels(const RunOptions& options, const CompiledProgram& program) {
  for (const std::string& warning : program.warnings) {
    absl::FPrintF(stderr, "kiln: %s: warning: %s\n", options.file, warning);
  }
  const int count = program.kernels.size();
  absl::PrintF("%s: %d kernel%s for %s\n", options.file, count, count == 1 ? "" : "s",
               options.compile.target);
  for (const CompiledKernel& kernel : program.kernels) {
    absl::PrintF("  %-6s %s %s\n", Name(kernel.cache), kernel.key, kernel.name);
  }
  std::fflush(stdout);
}

std::string ElementText(const Tensor& tensor, int64_t i) {
  const DType dtype = tensor.dtype();
  if (IsFloat(dtype)) return absl::StrCat(tensor.GetReal(i));
  if (IsUnsigned(dtype)) return absl::StrCat(static_cast<uint64_t>(tensor.GetInteger(i)));
  if (dtype != DType::kComplex64) return absl::StrCat(tensor.GetInteger(i));
  const float* parts = reinterpret_cast<const float*>(tensor.data()) + 2 * i;
  return absl::StrFormat("%g%+gj", parts[0], parts[1]);
}

std::string FirstElements(const Tensor& tensor) {
  constexpr int64_t kMostShown = 6;
  std::vector<std::string> texts;
  for (int64_t i = 0; i < std::min(tensor.elements(), kMostShown); ++i) {
    texts.push_back(ElementText(tensor, i));
  }
  if (tensor.elements() > kMostShown) texts.push_back("...");
  return absl::StrCat("[", absl::StrJoin(texts, ", "), "]");
}

absl::Status Show(const Graph& graph, const Session::Results& results, const std::string& out) {
  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string& name = graph.outputs[i].name;
    tensors.push_back({name.empty() ? absl::StrCat("output_", i) : name, results.outputs.at(i)});
  }
  for (const auto& [input, tensor] : results.updated_inputs) {
    tensors.push_back({graph[input].name, tensor});
  }
  std::vector<std::filesystem::path> paths;
  if (!out.empty()) {
    ABSL_ASSIGN_OR_RETURN(paths, WriteTensors(out, tensors));
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, tensor] = tensors[i];
    absl::PrintF("%s %s: %s %s\n", i < graph.outputs.size() ? "output" : "updated", name,
                 tensor.type().ToString(),
                 out.empty() ? "= " + FirstElements(tensor) : "-> " + paths[i].string());
  }
  return absl::OkStatus();
}

// How many floats are farther from the reference's than `share` of its largest finite one.
int64_t CountFar(const Tensor& got, const Tensor& want, double share) {
  if (!IsFloat(want.dtype())) return 0;
  double largest = 0;
  for (int64_t i = 0; i < want.elements(); ++i) {
    if (std::isfinite(want.GetReal(i))) largest = std::max(largest, std::abs(want.GetReal(i)));
  }
  int64_t far = 0;
  for (int64_t i = 0; i < want.elements(); ++i) {
    const double a = got.GetReal(i), b = want.GetReal(i);
    far += a != b && !(std::abs(a - b) <= share * largest);
  }
  return far;
}

// Through many layers the worst-case bounds admit anything, and would pass any result. The
// reference's values still tell. A few may be far off, where rounding has tipped a comparison.
absl::Status CheckRoughly(const Graph& graph, const Reference& reference,
                          const Session::Results& results, const Comparison& comparison) {
  const bool has_halves = std::ranges::any_of(
      graph.nodes, [](const Node& node) { return node.type.is_tensor() && IsHalf(node.dtype()); });
  const double share = has_halves ? 0.05 : 0.001;
  int64_t far = 0;
  for (size_t i = 0; i < results.outputs.size(); ++i) {
    far += CountFar(results.outputs[i], reference.outputs[i].value, share);
  }
  for (const auto& [input, tensor] : results.updated_inputs) {
    far += CountFar(tensor, reference.inputs[input].value, share);
  }
  const bool ok = far <= comparison.elements / 100;
  absl::PrintF(
      "check %s: the bounds leave %d of %d elements undecided; %d differ from the reference by "
      "more than %g%% of their tensor's largest\n",
      ok ? "passed roughly" : "inconclusive", comparison.undecided, comparison.elements, far,
      100 * share);
  return ok ? absl::OkStatus()
            : absl::InternalError("the reference evaluator cannot confirm the results");
}

absl::Status Check(const Model& model, std::vector<Tensor> inputs,
                   const Session::Results& results) {
  for (const Weight& weight : model.weights) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), weight.Dense());
  }
  ABSL_ASSIGN_OR_RETURN(const Reference reference, Evaluate(model.graph, inputs));
  std::vector<Tensor> after = inputs;
  for (const auto& [input, tensor] : results.updated_inputs) after[input] = tensor;
  ABSL_ASSIGN_OR_RETURN(const Comparison comparison, Compare(reference, results.outputs, after));
  if (comparison.ok() && 2 * comparison.undecided > comparison.elements) {
    return CheckRoughly(model.graph, reference, results, comparison);
  }
  absl::PrintF("check %s: %s\n", comparison.ok() ? "passed" : "FAILED", comparison.ToString());
  return comparison.ok() ? absl::OkStatus()
                         : absl::InternalError("the results differ from the reference evaluator's");
}

absl::Status Time(Session& session, int repeat, int64_t workspace_bytes) {
  ABSL_ASSIGN_OR_RETURN(const Session::Results results,
                        session.Launch(repeat, Session::Download::kNothing));
  absl::PrintF("%d launch%s: median %.2f us, min %.2f us, max %.2f us; workspace %s\n", repeat,
               repeat == 1 ? "" : "es", absl::ToDoubleMicroseconds(results.median),
               absl::ToDoubleMicroseconds(results.min), absl::ToDoubleMicroseconds(results.max),
               FormatByteSize(workspace_bytes));
  return absl::OkStatus();
}

absl::Status Execute(Connection& connection, const CompiledProgram& program,
                     const RunOptions& options) {
  Inputs source(program.model, options);
  ABSL_ASSIGN_OR_RETURN(const std::vector<TensorType> types, source.ChooseTypes());
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, Session::Open(connection, program));
  ABSL_ASSIGN_OR_RETURN(const Session::Needs needs, session->Prepare(types));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, source.Values());
  for (int i = 0; i < inputs.size(); ++i) ABSL_RETURN_IF_ERROR(session->Upload(i, inputs[i]));

  // The results are those of the first launch: later ones start from the inputs that it overwrote.
  ABSL_ASSIGN_OR_RETURN(const Session::Results results, session->Launch());
  ABSL_RETURN_IF_ERROR(Show(program.model.graph, results, options.out));
  if (options.check) ABSL_RETURN_IF_ERROR(Check(program.model, inputs, results));
  return options.repeat > 0 ? Time(*session, options.repeat, needs.workspace_bytes)
                            : absl::OkStatus();
}

}  // namespace

absl::Status RunCommand(CommandLine& line) {
  RunOptions options = ParseOptions(line);
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Connect(options.server));
  CompileOptions& compile = options.compile;
  ABSL_ASSIGN_OR_RETURN(
      compile.target, ChooseExecutorTarget(client->connection(), compile.target, compile.timeout));
  ABSL_ASSIGN_OR_RETURN(const CompiledProgram program, client->CompileFile(options.file, compile));
  PrintKernels(options, program);
  const absl::Status status = Execute(client->connection(), program, options);
  return {status.code(), absl::StrCat(options.file, ": ", status.message())};
}

}  // namespace kiln
