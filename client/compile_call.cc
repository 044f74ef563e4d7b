#include "client/compile_call.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "client/attempt.h"
#include "compiler/ir/serialize.h"
#include "proto/compiler.grpc.pb.h"

namespace kiln {
namespace {

// Up to this size, sending a graph along with its digest costs less than a second round trip.
constexpr int kMaxEagerNodes = 64;

bool IsSmall(const Graph& graph) {
  int nodes = graph.size();
  if (nodes > kMaxEagerNodes) return false;
  for (const Node& node : graph.nodes) nodes += node.body ? node.body->size() : 0;
  return nodes <= kMaxEagerNodes;
}

}  // namespace

absl::Status FromProto(const v1::Error& error) {
  return absl::Status(static_cast<absl::StatusCode>(error.code()), error.message());
}

void ToProto(KernelParts parts, v1::KernelParts* proto) {
  proto->set_code(parts.code);
  proto->set_info(parts.info);
  proto->set_listing(parts.listing);
  proto->set_source(parts.source);
}

absl::StatusOr<std::shared_ptr<const v1::CompileResponse>> RequestProgram(
    Attempt& attempt, const Graph& canonical, const CompileOptions& options) {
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

  // The second request stands alone, so a load balancer may take it to another replica.
  for (bool send_graph = IsSmall(canonical);; send_graph = true) {
    if (send_graph) {
      // Serialised here, so that every rank sends the same bytes and the server plans them once.
      const std::string bytes = Serialize(canonical);
      source.mutable_unknown_fields()->AddLengthDelimited(v1::Source::kGraphFieldNumber, bytes);
    }
    const auto response = NewReply<v1::CompileResponse>();
    ABSL_RETURN_IF_ERROR(attempt.Call(&v1::Compiler::Stub::AsyncCompile, request, response.get()));
    if (response->results_size() != 1) return Garbled();
    const v1::CompileResult& result = response->results(0);
    attempt.queue_full = result.error().queue_full();
    attempt.caused_compile = std::ranges::count(result.cache(), v1::MISS) > 0;
    const absl::Status status = FromProto(result.error());
    attempt.another_may_do = absl::IsUnavailable(status);
    if (status.ok()) return response;
    if (send_graph || !absl::IsNotFound(status)) return status;
  }
}

absl::StatusOr<std::shared_ptr<const v1::CompileResponse>> RequestAgain(
    Attempt& attempt, const CompiledProgram& program, KernelParts parts) {
  ABSL_ASSIGN_OR_RETURN(auto response, RequestProgram(attempt, program.canonical.graph,
                                                      {.target = program.program->target(),
                                                       .flags = program.flags,
                                                       .parts = parts}));
  if (response->results(0).key() == program.key) return response;
  return absl::NotFoundError(
      "the server's compiler or toolchain is not the one that made this program: compile it again");
}

}  // namespace kiln
