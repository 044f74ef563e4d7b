#include "client/channels.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/settings.h"
#include "grpc/event_engine/event_engine.h"
#include "grpc/grpc.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/client_interceptor.h"

namespace kiln {
namespace {

namespace engine = grpc_event_engine::experimental;
namespace hooks = grpc::experimental;
using Headers = std::vector<std::pair<std::string, std::string>>;

constexpr absl::Duration kPingInterval = absl::Seconds(2);
constexpr absl::Duration kMinPingTimeout = absl::Seconds(5);
constexpr absl::Duration kMaxPingTimeout = absl::Seconds(30);
constexpr absl::Duration kEmbeddedStopTime = absl::Seconds(10);
constexpr int kMaxLabelBytes = 128;

// gRPC's threads and its epoll set belong to its event engine, and the child of a fork has only a
// dead copy of that. So each process makes an engine of its own. Neither an engine nor gRPC is ever
// shut down: a dead engine would wait for its threads, and a fork could catch a shutdown half-way.
void StartGrpcInThisProcess() {
  static std::atomic<pid_t> started_in;
  if (started_in == getpid()) return;
  // gRPC would print each failed handshake, whose cause the call's error gives. $GRPC_VERBOSITY
  // wins.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  grpc_init();
  const absl::NoDestructor<std::shared_ptr<engine::EventEngine>> own(engine::CreateEventEngine());
  engine::SetDefaultEventEngine(*own);
  started_in = getpid();
}

class HeaderAdder final : public hooks::ClientInterceptorFactoryInterface {
 public:
  explicit HeaderAdder(Headers headers) : headers_(std::move(headers)) {}

  hooks::Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo* call) override {
    for (const auto& [name, value] : headers_) call->client_context()->AddMetadata(name, value);
    // With that, nothing is left to intercept.
    return nullptr;
  }

 private:
  const Headers headers_;
};

// A header's value must be printable ASCII.
void AddLabel(const char* name, std::string_view text, Headers& headers) {
  if (!text.empty()) headers.emplace_back(name, absl::CHexEscape(text.substr(0, kMaxLabelBytes)));
}

grpc::ChannelArguments SharedArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  return arguments;
}

grpc::ChannelArguments RemoteArguments(const Connection::Options& options) {
  grpc::ChannelArguments arguments = SharedArguments();
  const auto set = [&](const char* name, absl::Duration time) {
    arguments.SetInt(name, static_cast<int>(absl::ToInt64Milliseconds(time)));
  };
  // A server is in the cluster or on this machine, and $http_proxy is for the way out.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // One connection a client, spread evenly over a name's addresses, and shared with no other
  // channel.
  arguments.SetServiceConfigJSON(
      R"({"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]})");
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // The Connection retries, since it knows the other replicas and what is safe to repeat.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A compile may take long, so only pings tell a busy server from one that froze or vanished.
  const absl::Duration ping_timeout =
      std::clamp(options.connect_timeout / 2, kMinPingTimeout, kMaxPingTimeout);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, kPingInterval);
  set(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, ping_timeout);
  set("grpc.http2.ping_timeout_ms", ping_timeout);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (!options.tls_server_name.empty()) arguments.SetSslTargetNameOverride(options.tls_server_name);
  return arguments;
}

}  // namespace

absl::StatusOr<bool> Dialer::LoadCredentials() {
  StartGrpcInThisProcess();
  const TlsFiles files = {options_.tls_cert_file, options_.tls_key_file, options_.tls_ca_file};
  ABSL_ASSIGN_OR_RETURN(std::string token, ReadToken(options_));
  ABSL_ASSIGN_OR_RETURN(TlsKeys keys, files.Read());
  const bool has_new_keys = transport_ == nullptr || keys != keys_;
  if (has_new_keys) {
    ABSL_RETURN_IF_ERROR(files.Check(keys));
    transport_ = UsesTls(options_) ? grpc::SslCredentials({keys.authorities, keys.key, keys.chain})
                                   : grpc::InsecureChannelCredentials();
    keys_ = std::move(keys);
  }
  return std::exchange(token_, token) != token || has_new_keys;
}

std::shared_ptr<grpc::Channel> Dialer::Dial(const HostPort& address) const {
  Headers headers;
  if (!token_.empty()) headers.emplace_back("authorization", "Bearer " + token_);
  AddLabel("kiln-job", options_.job, headers);
  AddLabel("kiln-rank", options_.rank, headers);
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<HeaderAdder>(std::move(headers)));
  // A number needs no resolver, and a host named "unix" is no scheme.
  const std::string_view scheme = !address.IsNumeric()            ? "dns:///"
                                  : address.host.starts_with('[') ? "ipv6:"
                                                                  : "ipv4:";
  return hooks::CreateCustomChannelWithInterceptors(absl::StrCat(scheme, address.ToString()),
                                                    transport_, RemoteArguments(options_),
                                                    std::move(factories));
}

EmbeddedServer::~EmbeddedServer() {
  if (process_) process_->Stop(kEmbeddedStopTime);
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> EmbeddedServer::channel() {
  absl::MutexLock lock(mutex_);
  if (process_ && !process_->HasEnded()) return channel_;
  if (process_) process_->Stop(kEmbeddedStopTime);
  ABSL_ASSIGN_OR_RETURN(const Executable program, Executable::Open(options_.server_program));
  ABSL_ASSIGN_OR_RETURN(
      auto process,
      ChildProcess::Start(program, {"--embedded", "--cache-dir=" + options_.cache_dir}));
  // There is no need to wait for the server: calls queue in the socket while it starts.
  const int socket = fcntl(process->channel().fd(), F_DUPFD_CLOEXEC, 0);
  if (socket < 0) return absl::ErrnoToStatus(errno, "cannot reach the embedded server");
  fcntl(socket, F_SETFL, O_NONBLOCK);
  StartGrpcInThisProcess();
  process_ = std::move(process);
  channel_ = grpc::CreateCustomInsecureChannelFromFd("embedded", socket, SharedArguments());
  return channel_;
}

}  // namespace kiln
