#include "server/server.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <functional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "server/compiler_service.h"
#include "server/listen_address.h"

namespace kiln {
namespace {

// A request may exceed the largest graph by this much. Tensors, too, come in smaller chunks.
constexpr int64_t kMessageSlackBytes = 8 << 20;

absl::StatusOr<SerializedProgram> FindProgram(Compiler& compiler, std::string_view hex) {
  const std::optional<Key> key = Key::FromHex(hex);
  if (!key) return absl::InvalidArgumentError("a program's key has 64 hexadecimal digits");
  ABSL_ASSIGN_OR_RETURN(const Compiler::Program found,
                        absl::StatusOr<Compiler::Program>(compiler.Load(*key).Wait()));
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(found.target()));
  SerializedProgram program{target, std::string(found.serialized_program())};
  for (int i = 0; i < found.kernels.size(); ++i)
    program.kernels.emplace_back(found.serialized_kernel(i));
  return program;
}

}  // namespace

Server::Server(Executable worker_program, const Options& options)
    : monitor_(options.logging), compile_(std::move(worker_program), options.compile, &monitor_) {
  services_.push_back(NewCompilerService(&compile_));
}

Server::~Server() {
  if (grpc_) Drain(absl::ZeroDuration());
}

absl::StatusOr<std::unique_ptr<Server>> Server::Create(const Options& options,
                                                       grpc::ServerBuilder& builder) {
  ABSL_ASSIGN_OR_RETURN(Executable worker, Executable::Open(SiblingProgram("kiln-worker")));
  std::unique_ptr<Server> server(new Server(std::move(worker), options));
  ABSL_ASSIGN_OR_RETURN(
      server->services_.emplace_back(),
      NewExecutorService(options.executor,
                         std::bind_front(FindProgram, std::ref(server->compile_.compiler())),
                         &server->monitor_));
  for (const auto& service : server->services_) builder.RegisterService(service.get());
  builder.SetMaxReceiveMessageSize(
      std::min<int64_t>(options.compile.max_graph_bytes + kMessageSlackBytes, INT_MAX));
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(std::string_view text,
                                                       const Options& options) {
  ABSL_ASSIGN_OR_RETURN(ListenAddress address, ParseLoopbackAddress(text));
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Create(options, builder));
  ABSL_RETURN_IF_ERROR(server->compile_.workers().StartAll());

  // Otherwise a second server on the port would silently take half of the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Waiting clients ping, which gRPC by default takes for abuse.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  builder.AddListeningPort(address.ToString(), grpc::InsecureServerCredentials(), &address.port);
  server->grpc_ = builder.BuildAndStart();
  if (server->grpc_ == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", text, ": the address is already in use, or is not allowed"));
  }
  for (const char* name : {"kiln.v1.Compiler", "kiln.v1.Executor"}) {
    server->grpc_->GetHealthCheckService()->SetServingStatus(name, true);
  }
  server->address_ = address.ToString();
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Embed(int socket, const Options& options) {
  grpc::ServerBuilder builder;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Create(options, builder));
  // A client that sits in a debugger answers no pings, but has not gone.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  server->grpc_ = builder.BuildAndStart();
  if (server->grpc_ == nullptr) return absl::InternalError("cannot start the embedded server");
  fcntl(socket, F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(server->grpc_.get(), fcntl(socket, F_DUPFD_CLOEXEC, 0));
  return server;
}

void Server::Drain(absl::Duration grace) {
  if (auto* health = grpc_->GetHealthCheckService()) health->Shutdown();
  grpc_->Shutdown(absl::ToChronoTime(absl::Now() + grace));
}

}  // namespace kiln
