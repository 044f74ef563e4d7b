#ifndef KILN_TESTS_CLIENTS_FIXTURES_H_
#define KILN_TESTS_CLIENTS_FIXTURES_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/status/status_matchers.h"
#include "client/session.h"
#include "gmock/gmock.h"
#include "grpcpp/client_context.h"
#include "proto/compiler.pb.h"
#include "proto/health.grpc.pb.h"
#include "tests/harness/test_server.h"
#include "tests/service/fails_with.h"

namespace kiln::harness {

using Health = grpc::health::v1::HealthCheckResponse;

// Doubles x, and counts its launches in n.
inline constexpr std::string_view kCounter = R"(
    graph counter(x: float32[4], n: float32[4]) {
      y = Mul(x, 2)
      update n = Add(n, 1)
      return y
    })";

inline std::unique_ptr<Client> Connect(const Connection::Options& options) {
  return Client::Connect(options).value();
}

// Each family is a graph of its own, with one kernel of its own.
inline absl::StatusOr<CompiledProgram> CompileFamily(Client& client, int family = 0,
                                                     const CompileOptions& options = {}) {
  return client.Compile(ModelOf(ChainOfKernels(1, family)), options);
}

inline absl::StatusOr<std::unique_ptr<Session>> OpenCounter(
    Client& client, const CancelCheck& cancelled = nullptr) {
  ABSL_ASSIGN_OR_RETURN(const CompiledProgram program, client.Compile(ModelOf(kCounter)));
  ABSL_ASSIGN_OR_RETURN(auto session, Session::Open(client.connection(), program, cancelled));
  for (const int input : {0, 1}) {
    ABSL_RETURN_IF_ERROR(session->Upload(input, Tensor::Allocate({.shape = {4}}).value()));
  }
  return session;
}

// How many launches the session has had, with this one, or 0 if it fails.
inline float LaunchCounter(Session& session) {
  const absl::StatusOr<Session::Results> results = session.Launch();
  return results.ok() ? results->updated_inputs.at(1).As<float>()[0] : 0;
}

// UNKNOWN if the call fails.
inline Health::ServingStatus CheckHealth(Client& client, const std::string& service = "") {
  grpc::ClientContext context;
  grpc::health::v1::HealthCheckRequest request;
  request.set_service(service);
  Health response;
  grpc::health::v1::Health::Stub(client.connection().channel().value())
      .Check(&context, request, &response);
  return response.status();
}

}  // namespace kiln::harness

#endif  // KILN_TESTS_CLIENTS_FIXTURES_H_
