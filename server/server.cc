#include "server/server.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <functional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "server/cache_service.h"
#include "server/compiler_service.h"
#include "server/listen_address.h"

namespace kiln {
namespace {

// A request may exceed the largest graph by this much. Tensors, too, come in smaller chunks.
constexpr int64_t kMessageSlackBytes = 8 << 20;
// How long a busy server goes on taking calls after it has turned NOT_SERVING, for load balancers
// to notice.
constexpr absl::Duration kMaxNoticeTime = absl::Seconds(5);
// For the last replies to go out, once nothing is being compiled or run.
constexpr absl::Duration kFlushTime = absl::Seconds(3);

void LimitConnections(const Server::Options& options, grpc::ServerBuilder& builder) {
  const auto set = [&](const char* name, absl::Duration time) {
    builder.AddChannelArgument<int>(
        name, std::clamp<int64_t>(absl::ToInt64Milliseconds(time), 1, INT_MAX));
  };
  // Waiting clients ping, which gRPC by default takes for abuse.
  set(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, absl::Seconds(1));
  // A machine that loses power closes no connection, and its sessions would be held for hours.
  set(GRPC_ARG_KEEPALIVE_TIME_MS, options.client_timeout / 3);
  set(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, options.client_timeout * 2 / 3);
  set("grpc.http2.ping_timeout_ms", options.client_timeout * 2 / 3);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  set(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, options.client_timeout);
  set(GRPC_ARG_MAX_CONNECTION_AGE_MS, options.max_connection_age);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 4096);
}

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
    : monitor_(options.logging),
      compile_(std::move(worker_program), options.compile, &monitor_),
      sessions_(options.executor.max_sessions) {
  services_.push_back(NewCompilerService(&compile_));
  services_.push_back(NewCacheService(&compile_.cache(), &compile_.compiler(), &monitor_));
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
                         &server->sessions_, &server->monitor_));
  for (const auto& service : server->services_) builder.RegisterService(service.get());
  builder.SetMaxReceiveMessageSize(
      std::min<int64_t>(options.compile.max_graph_bytes + kMessageSlackBytes, INT_MAX));
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(std::string_view text,
                                                       const Options& options) {
  ABSL_ASSIGN_OR_RETURN(ListenAddress address, ParseListenAddress("--listen", text));
  if (std::min(options.client_timeout, options.max_connection_age) < absl::Milliseconds(100)) {
    return absl::InvalidArgumentError(
        "--client-timeout and --max-connection-age must be at least 100ms; 'inf' turns them off");
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Gate> gate, Gate::Open(options.gate));
  ABSL_RETURN_IF_ERROR(options.gate.CheckExposure("--listen", address));
  ListenAddress http;
  if (!options.http.empty()) {
    ABSL_ASSIGN_OR_RETURN(http, ParseListenAddress("--http", options.http));
    ABSL_RETURN_IF_ERROR(options.gate.CheckExposure("--http", http));
  }
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Create(options, builder));
  ABSL_RETURN_IF_ERROR(server->compile_.workers().StartAll());

  // Otherwise a second server on the port would silently take half of the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  LimitConnections(options, builder);
  server->health_ = HealthService::Create(/*open_to_strangers=*/options.gate.authenticates());
  builder.RegisterService(server->health_->service());
  server->gate_ = std::move(gate);
  server->monitor_.Watch(server->gate_.get());
  builder.AddListeningPort(address.ToString(), server->gate_->credentials(), &address.port);
  server->grpc_ = builder.BuildAndStart();
  if (server->grpc_ == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", text, ": the address is already in use, or is not allowed"));
  }
  server->address_ = address.ToString();
  if (options.http.empty()) return server;
  ABSL_ASSIGN_OR_RETURN(server->site_,
                        StatusSite::Start(http, &server->compile_, server->gate_.get()));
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

bool Server::IsBusy() { return compile_.queued_graphs() > 0 || sessions_.taken() > 0; }

void Server::Drain(absl::Duration grace) {
  const absl::Time start = absl::Now();
  // First, so that no session starts here once anybody has heard that the server is stopping.
  sessions_.Close();
  if (health_) health_->StopServing();
  if (site_) site_->SetDraining();
  while (IsBusy() && absl::Now() < start + std::min(grace / 2, kMaxNoticeTime)) {
    absl::SleepFor(absl::Milliseconds(10));
  }
  // This waits for every client to acknowledge it, which a stopped one never does.
  absl::Time deadline = start + grace;
  if (!IsBusy()) deadline = std::min(deadline, absl::Now() + kFlushTime);
  grpc_->Shutdown(absl::ToChronoTime(deadline));
}

}  // namespace kiln
