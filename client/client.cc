#include "client/client.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/attempt.h"
#include "client/compile_call.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/source_names.h"
#include "proto/compiler.grpc.pb.h"

namespace kiln {
namespace {

constexpr absl::Duration kStatsTimeout = absl::Seconds(30);

// `reply` keeps `result` alive.
absl::Status ReadParts(const std::shared_ptr<const void>& reply, const v1::KernelResult& result,
                       CompiledKernel& kernel) {
  if (result.has_kernel()) kernel.code = {reply, &result.kernel()};
  kernel.info = result.info();
  kernel.listing = result.listing();
  kernel.source = result.source();
  return FromProto(result.error());
}

// In the order of the keys.
absl::StatusOr<std::vector<CompiledKernel>> ReadKernels(
    const std::shared_ptr<const void>& reply,
    const google::protobuf::RepeatedPtrField<v1::KernelResult>& results,
    absl::Span<const std::string> keys) {
  if (results.size() != keys.size()) return Garbled();
  std::vector<CompiledKernel> kernels(keys.size());
  for (int i = 0; i < keys.size(); ++i) {
    kernels[i].key = keys[i];
    ABSL_RETURN_IF_ERROR(ReadParts(reply, results[i], kernels[i]));
  }
  return kernels;
}

absl::StatusOr<std::vector<CompiledKernel>> RequestKernels(Attempt& attempt,
                                                           absl::Span<const std::string> keys,
                                                           KernelParts parts) {
  v1::GetKernelsRequest request;
  request.mutable_keys()->Add(keys.begin(), keys.end());
  ToProto(parts, request.mutable_parts());
  const auto response = NewReply<v1::GetKernelsResponse>();
  ABSL_RETURN_IF_ERROR(attempt.Call(&v1::Compiler::Stub::AsyncGetKernels, request, response.get()));
  return ReadKernels(response, response->kernels(), keys);
}

absl::Status ReadProgram(const std::shared_ptr<const v1::CompileResponse>& response,
                         CompiledProgram& compiled) {
  const v1::CompileResult& result = response->results(0);
  const v1::Program& program = result.program();
  if (result.cache_size() != program.kernels_size()) return Garbled();
  compiled.key = result.key();
  compiled.program = {response, &program};
  compiled.kernels.resize(program.kernels_size());
  for (int i = 0; i < program.kernels_size(); ++i) {
    CompiledKernel& kernel = compiled.kernels[i];
    kernel.name = program.kernels(i).name();
    kernel.key = program.kernels(i).key();
    kernel.cache = result.cache(i) == v1::HIT    ? CacheOutcome::kHit
                   : result.cache(i) == v1::MISS ? CacheOutcome::kMiss
                                                 : CacheOutcome::kJoined;
    if (i < result.kernels_size()) {
      ABSL_RETURN_IF_ERROR(ReadParts(response, result.kernels(i), kernel));
    }
  }
  compiled.warnings.assign(response->warnings().begin(), response->warnings().end());
  for (const std::string& warning : program.warnings()) {
    compiled.warnings.push_back(WithSourceNames(warning, compiled.canonical, compiled.model.graph));
  }
  return absl::OkStatus();
}

// A kernel-info file reads as a graph with one Fused node of the same name, which its kernel keeps.
void RestoreKernelName(CompiledProgram& compiled) {
  const Graph& graph = compiled.model.graph;
  if (compiled.kernels.size() != 1 || graph.name.empty()) return;
  for (const Node& node : graph.nodes) {
    if (node.body && node.name == graph.name) compiled.kernels[0].name = graph.name;
  }
}

}  // namespace

absl::StatusOr<Target> ResolveTarget(std::string_view name) {
  name = absl::StripAsciiWhitespace(name);
  return absl::EqualsIgnoreCase(name, "cpu") ? HostTarget() : ParseTarget(name);
}

std::string_view Name(CacheOutcome outcome) {
  constexpr std::string_view kNames[] = {"hit", "miss", "joined"};
  return kNames[static_cast<int>(outcome)];
}

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const Connection::Options& options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Connection::Open(options));
  return std::unique_ptr<Client>(new Client(std::move(connection)));
}

absl::StatusOr<CompiledProgram> Client::CompileFile(const std::string& path,
                                                    const CompileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(path));
  absl::StatusOr<CompiledProgram> compiled = Compile(std::move(model), options);
  if (compiled.ok()) return compiled;
  return absl::Status(compiled.status().code(),
                      absl::StrCat(path, ": ", compiled.status().message()));
}

absl::StatusOr<CompiledProgram> Client::Compile(Model model, const CompileOptions& options) {
  if (!IsFunctional(model.graph)) {
    ABSL_ASSIGN_OR_RETURN(model.graph, Functionalize(model.graph));
  }
  CompiledProgram compiled = {.model = std::move(model)};
  compiled.canonical = Canonicalize(compiled.model.graph);
  compiled.flags = options.flags;
  const absl::Status status = connection_->Retry(
      {absl::Now() + options.timeout, options.cancelled, /*may_fall_back=*/true, /*may_move=*/true},
      [&](Attempt& attempt) {
        const auto response = RequestProgram(attempt, compiled.canonical.graph, options);
        return response.ok() ? ReadProgram(*response, compiled) : response.status();
      });
  if (!status.ok()) return WithSourceNames(status, compiled.canonical, compiled.model.graph);
  RestoreKernelName(compiled);
  return compiled;
}

absl::StatusOr<std::vector<CompiledKernel>> Client::GetKernels(absl::Span<const std::string> keys,
                                                               KernelParts parts) {
  return connection_->Fetch<std::vector<CompiledKernel>>(
      {.may_fall_back = true}, [&](Attempt& attempt) {
        auto kernels = RequestKernels(attempt, keys, parts);
        attempt.another_may_do = absl::IsNotFound(kernels.status());
        return kernels;
      });
}

absl::StatusOr<std::vector<CompiledKernel>> Client::GetKernelsOf(const CompiledProgram& program,
                                                                 KernelParts parts) {
  using Kernels = std::vector<CompiledKernel>;
  std::vector<std::string> keys;
  for (const CompiledKernel& kernel : program.kernels) keys.push_back(kernel.key);
  return connection_->Fetch<Kernels>(
      {.may_fall_back = true}, [&](Attempt& attempt) -> absl::StatusOr<Kernels> {
        auto kernels = RequestKernels(attempt, keys, parts);
        if (!absl::IsNotFound(kernels.status())) return kernels;
        ABSL_ASSIGN_OR_RETURN(const auto response, RequestAgain(attempt, program, parts));
        return ReadKernels(response, response->results(0).kernels(), keys);
      });
}

absl::StatusOr<v1::Stats> Client::GetStats(CancelCheck cancelled) {
  v1::Stats stats;
  ABSL_RETURN_IF_ERROR(connection_->Retry(
      {absl::Now() + kStatsTimeout, std::move(cancelled)}, [&](Attempt& attempt) {
        return attempt.Call(&v1::Compiler::Stub::AsyncGetStats, v1::GetStatsRequest(), &stats);
      }));
  return stats;
}

}  // namespace kiln
