#ifndef KILN_CLIENT_COMPILE_CALL_H_
#define KILN_CLIENT_COMPILE_CALL_H_

#include <memory>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "proto/compiler.pb.h"

// Compiler.Compile, as one attempt of Connection::Retry. A reply has exactly one result.
namespace kiln {

// Offers the graph's digest, and sends the graph only if the server does not know it.
absl::StatusOr<std::shared_ptr<const v1::CompileResponse>> RequestProgram(
    Attempt& attempt, const Graph& canonical, const CompileOptions& options);

// For a server that has evicted the program, or is not the one that compiled it. NotFound if it
// makes another program of the graph.
absl::StatusOr<std::shared_ptr<const v1::CompileResponse>> RequestAgain(
    Attempt& attempt, const CompiledProgram& program, KernelParts parts);

// A message on an arena, which the pointer and any alias of it keep alive.
template <typename Message>
std::shared_ptr<Message> NewReply() {
  const auto arena = std::make_shared<google::protobuf::Arena>();
  return {arena, google::protobuf::Arena::Create<Message>(arena.get())};
}

inline absl::Status Garbled() { return absl::InternalError("the server's reply is incomplete"); }

absl::Status FromProto(const v1::Error& error);
void ToProto(KernelParts parts, v1::KernelParts* proto);

}  // namespace kiln

#endif  // KILN_CLIENT_COMPILE_CALL_H_
