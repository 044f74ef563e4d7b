#include "client/client.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/serialize.h"
#include "compiler/ir/source_names.h"
#include "proto/compiler.grpc.pb.h"

namespace kiln {
namespace {

// Up to this size, sending a graph along with its digest costs less than a second round trip.
constexpr int kMaxEagerNodes = 64;
constexpr absl::Duration kStatsTimeout = absl::Seconds(30);

// A reply that lives on an arena, which the pointer and any alias of it keep alive.
template <typename Request, typename Response>
absl::StatusOr<std::shared_ptr<Response>> Call(
    Connection& connection,
    grpc::Status (v1::Compiler::Stub::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, absl::Time deadline = absl::InfiniteFuture()) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<grpc::Channel> channel, connection.channel());
  grpc::ClientContext context;
  if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
  const auto arena = std::make_shared<google::protobuf::Arena>();
  Response* response = google::protobuf::Arena::Create<Response>(arena.get());
  v1::Compiler::Stub stub(channel);
  ABSL_RETURN_IF_ERROR(connection.Explain((stub.*method)(&context, request, response)));
  return std::shared_ptr<Response>(arena, response);
}

absl::Status FromProto(const v1::Error& error) {
  return absl::Status(static_cast<absl::StatusCode>(error.code()), error.message());
}

void ToProto(KernelParts parts, v1::KernelParts* proto) {
  proto->set_code(parts.code);
  proto->set_info(parts.info);
  proto->set_listing(parts.listing);
  proto->set_source(parts.source);
}

absl::Status Garbled() { return absl::InternalError("the server's reply is incomplete"); }

bool IsSmall(const Graph& graph) {
  int nodes = graph.size();
  if (nodes > kMaxEagerNodes) return false;
  for (const Node& node : graph.nodes) nodes += node.body ? node.body->size() : 0;
  return nodes <= kMaxEagerNodes;
}

// Offers the digest, and sends the graph if the server does not know it.
absl::StatusOr<std::shared_ptr<v1::CompileResponse>> RequestProgram(Connection& connection,
                                                                    const Graph& canonical,
                                                                    const CompileOptions& options) {
  const absl::Time deadline = absl::Now() + options.timeout;
  ABSL_ASSIGN_OR_RETURN(const Target target, ResolveTarget(options.target));
  google::protobuf::Arena arena;
  auto& request = *google::protobuf::Arena::Create<v1::CompileRequest>(&arena);
  request.set_target(Name(target));
  request.set_flags(options.flags);
  request.set_omit_graph(!options.with_graph);
  request.set_omit_binaries(!options.with_binaries);
  ToProto(options.parts, request.mutable_parts());
  v1::Source& source = *request.add_sources();
  source.set_digest(absl::BytesToHexString(Digest(canonical)));

  for (bool send_graph = IsSmall(canonical);; send_graph = true) {
    if (send_graph) {
      // Serialised here, so that every rank sends the same bytes and the server plans them once.
      const std::string bytes = Serialize(canonical);
      source.mutable_unknown_fields()->AddLengthDelimited(v1::Source::kGraphFieldNumber, bytes);
    }
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          Call(connection, &v1::Compiler::Stub::Compile, request, deadline));
    if (response->results_size() != 1) return Garbled();
    const absl::Status status = FromProto(response->results(0).error());
    if (status.ok()) return response;
    if (send_graph || !absl::IsNotFound(status)) return status;
  }
}

// `reply` keeps `result` alive.
absl::Status ReadParts(const std::shared_ptr<const void>& reply, const v1::KernelResult& result,
                       CompiledKernel& kernel) {
  if (result.has_kernel()) kernel.code = {reply, &result.kernel()};
  kernel.info = result.info();
  kernel.listing = result.listing();
  kernel.source = result.source();
  return FromProto(result.error());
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
  const auto response = RequestProgram(*connection_, compiled.canonical.graph, options);
  const absl::Status status = response.ok() ? ReadProgram(*response, compiled) : response.status();
  if (!status.ok()) return WithSourceNames(status, compiled.canonical, compiled.model.graph);
  RestoreKernelName(compiled);
  return compiled;
}

absl::StatusOr<std::vector<CompiledKernel>> Client::GetKernels(absl::Span<const std::string> keys,
                                                               KernelParts parts) {
  v1::GetKernelsRequest request;
  request.mutable_keys()->Add(keys.begin(), keys.end());
  ToProto(parts, request.mutable_parts());
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        Call(*connection_, &v1::Compiler::Stub::GetKernels, request));
  if (response->kernels_size() != keys.size()) return Garbled();
  std::vector<CompiledKernel> kernels(keys.size());
  for (int i = 0; i < keys.size(); ++i) {
    kernels[i].key = keys[i];
    ABSL_RETURN_IF_ERROR(ReadParts(response, response->kernels(i), kernels[i]));
  }
  return kernels;
}

absl::StatusOr<v1::Stats> Client::GetStats() {
  ABSL_ASSIGN_OR_RETURN(const auto stats, Call(*connection_, &v1::Compiler::Stub::GetStats,
                                               v1::GetStatsRequest(), absl::Now() + kStatsTimeout));
  return *stats;
}

}  // namespace kiln
