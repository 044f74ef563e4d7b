#ifndef KILN_SERVER_AUTH_GATE_H_
#define KILN_SERVER_AUTH_GATE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "process/host_port.h"
#include "process/tls_files.h"
#include "server/auth/authenticator.h"

namespace grpc {
class ServerContextBase;
class ServerCredentials;
}  // namespace grpc

namespace kiln {

// What a listening server puts before its services: TLS, and a check of each call's credentials
// against policy.h as soon as its headers arrive. Changed files take effect within about a second.
class Gate {
 public:
  struct Options {
    std::string tls_cert_file;
    std::string tls_key_file;
    // With this, tokens, or both, a caller must show all that is asked for.
    std::string tls_client_ca_file;
    std::string tokens_file;
    // Allows any address without TLS or without authentication.
    bool insecure = false;

    bool has_tls() const { return !tls_cert_file.empty(); }
    bool authenticates() const { return !tokens_file.empty() || !tls_client_ca_file.empty(); }
    // Whether these protect the address that `option` names well enough to listen on it.
    absl::Status CheckExposure(std::string_view option, const HostPort& address) const;
  };

  static absl::StatusOr<std::unique_ptr<Gate>> Open(const Options& options);
  // The gRPC server must have stopped.
  ~Gate();

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }
  bool has_tls() const { return !tls_keys().chain.empty(); }
  bool needs_certificate() const { return needs_certificate_; }
  // The last good content of the TLS files. Thread-safe.
  TlsKeys tls_keys() const;

  // Who shows this `authorization` header, and a verified certificate with this subject if any.
  // Unauthenticated if that is not enough. Thread-safe.
  absl::StatusOr<Caller> Identify(std::string_view authorization,
                                  const std::optional<std::string>& subject) const;
  // Of a call that was let in. Empty if callers need no credentials.
  std::string CallerName(const grpc::ServerContextBase& call) const;

  // A call that is refused reaches no service, so this hears of it. Set it before the server
  // starts.
  struct Refusal {
    std::string_view method, job, rank;
    absl::Status status;
  };
  void OnRefusal(std::function<void(const Refusal&)> hear) { on_refusal_ = std::move(hear); }

 private:
  class Guard;

  Gate() = default;
  absl::Status StartTls(const Options& options);
  absl::Status StartTokens(const std::string& path);

  bool needs_certificate_ = false;
  std::function<void(const Refusal&)> on_refusal_;
  std::unique_ptr<Authenticator> authenticator_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  mutable absl::Mutex mutex_;
  TlsKeys tls_keys_ ABSL_GUARDED_BY(mutex_);
  std::vector<absl::AnyInvocable<void()>> polls_;
  absl::Notification closing_;
  std::thread poller_;
};

}  // namespace kiln

#endif  // KILN_SERVER_AUTH_GATE_H_
