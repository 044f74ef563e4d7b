#ifndef KILN_CLIENT_CONNECTION_H_
#define KILN_CLIENT_CONNECTION_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace kiln {

class ChildProcess;

// Asked about every 50 ms while a call waits, on the thread that made the call, with no lock held.
// Once it says true, the call ends as Cancelled. It may be null.
using CancelCheck = std::function<bool()>;

// The way to a server: a remote one, or an embedded one, which is a child of this process on a
// socket that has no name, and which ends with this process however that ends. Thread-safe.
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
    // $KILN_CONNECT_TIMEOUT, else 5 s: how long a call goes on trying while no server answers.
    absl::Duration connect_timeout;
    // $KILN_JOB and $KILN_RANK, else what torchrun, msrun or Slurm set. Jobs take turns on a
    // server.
    std::string job;
    std::string rank;
    // Is told when the connection falls back. By default that goes to the standard error stream.
    std::function<void(std::string_view)> warn;
  };

  static absl::StatusOr<std::unique_ptr<Connection>> Open(Options options);
  // Waits for an embedded server to store what it compiled.
  ~Connection();

  // Ask again for each call or stream: an embedded server that died is replaced here.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> channel();

  // A call's status, in words that say which server did not answer or which limit was met.
  absl::Status Explain(const grpc::Status& status) const;

  bool is_embedded() const { return options_.address.empty(); }

 private:
  explicit Connection(Options options);
  absl::Status StartEmbeddedServer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  absl::Mutex mutex_;
  std::unique_ptr<ChildProcess> embedded_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln

#endif  // KILN_CLIENT_CONNECTION_H_
