#include "client/connection.h"

#include <fcntl.h>

#include <cstdlib>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpcpp/channel.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/security/credentials.h"
#include "process/child_process.h"

namespace kiln {
namespace {

// A server that has not greeted us by then is taken to be absent.
constexpr int kConnectTimeoutMs = 5000;
constexpr int kMaxReconnectDelayMs = 1000;
constexpr int kPingIntervalMs = 10'000;
constexpr absl::Duration kEmbeddedStopTime = absl::Seconds(10);

grpc::ChannelArguments SharedArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  return arguments;
}

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  grpc::ChannelArguments arguments = SharedArguments();
  // A server is in the cluster or on this machine, and $http_proxy is for the way out.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC takes the least back-off for the time that it gives each attempt.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxReconnectDelayMs);
  // A compile may take long, so only pings tell a busy server from one that froze or vanished.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingIntervalMs);
  arguments.SetInt("grpc.http2.ping_timeout_ms", kPingIntervalMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

Connection::Connection(Options options) : options_(std::move(options)) {}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(Options options) {
  if (options.address.empty()) options.address = absl::NullSafeStringView(getenv("KILN_SERVER"));
  absl::StripAsciiWhitespace(&options.address);
  if (absl::StartsWithIgnoreCase(options.address, "http") &&
      absl::StrContains(options.address, "://")) {
    return absl::InvalidArgumentError(
        absl::StrCat("a server's address is HOST:PORT, not a URL: ", options.address));
  }
  if (options.server_program.empty()) options.server_program = SiblingProgram("kiln-server");
  std::unique_ptr<Connection> connection(new Connection(std::move(options)));
  ABSL_RETURN_IF_ERROR(connection->channel().status());
  return connection;
}

Connection::~Connection() {
  if (embedded_) embedded_->Stop(kEmbeddedStopTime);
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Connection::channel() {
  absl::MutexLock lock(mutex_);
  if (!is_embedded()) {
    if (!channel_) channel_ = Dial(options_.address);
  } else if (!embedded_ || embedded_->HasEnded()) {
    ABSL_RETURN_IF_ERROR(StartEmbeddedServer());
  }
  return channel_;
}

absl::Status Connection::StartEmbeddedServer() {
  if (embedded_) embedded_->Stop(kEmbeddedStopTime);
  ABSL_ASSIGN_OR_RETURN(const Executable program, Executable::Open(options_.server_program));
  ABSL_ASSIGN_OR_RETURN(
      embedded_, ChildProcess::Start(program, {"--embedded", "--cache-dir=" + options_.cache_dir}));
  // There is no need to wait for the server: calls queue in the socket while it starts.
  const int socket = fcntl(embedded_->channel().fd(), F_DUPFD_CLOEXEC, 0);
  if (socket < 0) return absl::ErrnoToStatus(errno, "cannot reach the embedded server");
  fcntl(socket, F_SETFL, O_NONBLOCK);
  channel_ = grpc::CreateCustomInsecureChannelFromFd("embedded", socket, SharedArguments());
  return absl::OkStatus();
}

absl::Status Connection::Explain(const grpc::Status& status) const {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string message = status.error_message();
  const auto server = [&] {
    return is_embedded() ? "the embedded server" : "the server at " + options_.address;
  };
  if (code == absl::StatusCode::kUnavailable) {
    // The cause ends a long account of gRPC's attempts.
    const size_t last = message.rfind(": ");
    return {code, absl::StrCat("no answer from ", server(), ": ",
                               last == message.npos ? message : message.substr(last + 2))};
  }
  if (code == absl::StatusCode::kDeadlineExceeded && message == "Deadline Exceeded") {
    return {code, absl::StrCat(server(), " did not answer in time")};
  }
  if (absl::StrContains(message, "larger than max")) {
    return {code, absl::StrCat("the request is too large for the --max-graph-size of ", server(),
                               ": ", message)};
  }
  return {code, message};
}

}  // namespace kiln
