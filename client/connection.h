#ifndef KILN_CLIENT_CONNECTION_H_
#define KILN_CLIENT_CONNECTION_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "process/host_port.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace kiln {

struct Attempt;

// Asked about every 50 ms while a call waits, on the thread that made the call, with no lock held.
// Once it says true, the call ends as Cancelled. It may be null.
using CancelCheck = std::function<bool()>;

// The way to a server: one of a cluster's replicas, or an embedded server, which is a child of this
// process and ends with it. Thread-safe. In the child of a fork it starts afresh, and leaves the
// parent's sockets and server alone.
class Connection {
 public:
  // A setting that is left empty is read from the variable named beside it.
  struct Options {
    // $KILN_SERVER: HOST:PORT, or several with commas between. A name stands for all its addresses.
    // With none, there is an embedded server.
    std::string address;
    // The embedded server's cache. Empty means the user's cache folder.
    std::string cache_dir;
    // The embedded server's program. Empty means the kiln-server beside the running program.
    std::string server_program;

    // $KILN_TOKEN, or else $KILN_TOKEN_FILE, which is read again if the server refuses its token.
    std::string token;
    std::string token_file;
    // $KILN_TLS_CA_FILE: who may sign a server's certificate. Any of these four turns TLS on.
    std::string tls_ca_file;
    // $KILN_TLS_CERT_FILE and $KILN_TLS_KEY_FILE: the client's own certificate.
    std::string tls_cert_file;
    std::string tls_key_file;
    // $KILN_TLS_SERVER_NAME: the name in the server's certificate, if it is not the address's.
    std::string tls_server_name;
    // $KILN_INSECURE: allows a token to travel without TLS beyond loopback.
    bool insecure = false;

    // $KILN_FALLBACK: "local" compiles in an embedded server while no other answers. Or "none".
    std::string fallback;
    // $KILN_CONNECT_TIMEOUT: how long a call goes on trying while no server answers. By default
    // 10 s, or 3 s if there is a fallback.
    absl::Duration connect_timeout;
    // $KILN_JOB and $KILN_RANK, else what torchrun, msrun or Slurm set. Jobs take turns on a
    // server.
    std::string job;
    std::string rank;
    // Is told when the connection falls back. By default that goes to the standard error stream.
    std::function<void(std::string_view)> warn;
  };

  struct CallOptions {
    absl::Time deadline = absl::InfiniteFuture();
    CancelCheck cancelled;
    // Whether an embedded server's answer would do.
    bool may_fall_back = false;
    // Whether the call needs nothing from earlier ones, and so may be the first on another server.
    bool may_move = false;
  };

  // Checks the settings and their files. A remote server is not contacted until the first call.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(Options options);
  // Waits for an embedded server to store what it compiled.
  ~Connection();

  // Runs `exchange`, which must be safe to repeat, until a server answers it. See attempt.h.
  absl::Status Retry(const CallOptions& options,
                     absl::FunctionRef<absl::Status(Attempt&)> exchange);

  // The same, for an exchange that gives a StatusOr<T>.
  template <typename T, typename Exchange>
  absl::StatusOr<T> Fetch(const CallOptions& options, Exchange exchange) {
    absl::StatusOr<T> result;
    const absl::Status status =
        Retry(options, [&](Attempt& attempt) { return (result = exchange(attempt)).status(); });
    if (!status.ok()) return status;
    return result;
  }

  // For a call that is made once, to whichever server is next. It adds the client's credentials.
  // Ask again for each call or stream: an embedded server that died is replaced here.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> channel();
  // Such a call's status, in words that say which server did not answer or which limit was met.
  absl::Status Explain(const grpc::Status& status) const;

  bool is_embedded() const { return addresses_.empty(); }
  // With what the environment added.
  const Options& options() const { return options_; }

 private:
  struct Routes;

  Connection(Options options, std::vector<HostPort> addresses);
  Routes& routes();
  absl::Status RetryRemote(const CallOptions& options, absl::Duration patience,
                           absl::FunctionRef<absl::Status(Attempt&)> exchange);
  absl::Status RetryEmbedded(const CallOptions& options,
                             absl::FunctionRef<absl::Status(Attempt&)> exchange);

  const Options options_;
  const std::vector<HostPort> addresses_;
  // Owned, if this process made them. Those of a parent process are never touched.
  std::atomic<Routes*> routes_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_CONNECTION_H_
