#ifndef KILN_CLIENT_CHANNELS_H_
#define KILN_CLIENT_CHANNELS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/connection.h"
#include "process/child_process.h"
#include "process/host_port.h"
#include "process/tls_files.h"

namespace grpc {
class ChannelCredentials;
}

// The two sources of gRPC channels. The options must outlive them.
namespace kiln {

// Makes channels to remote servers, with the client's credentials. Not thread-safe.
class Dialer {
 public:
  explicit Dialer(const Connection::Options* options) : options_(*options) {}

  // Reads the token and the certificates, and says whether they have changed. After an error the
  // previous ones stay in use.
  absl::StatusOr<bool> LoadCredentials();
  bool has_credentials() const { return transport_ != nullptr; }

  // Requires has_credentials(). The channel connects at its first call, to one of the name's
  // addresses at random. Once that has failed it is of no more use.
  std::shared_ptr<grpc::Channel> Dial(const HostPort& address) const;

 private:
  const Connection::Options& options_;
  std::string token_;
  TlsKeys keys_;
  std::shared_ptr<grpc::ChannelCredentials> transport_;
};

// A kiln-server that is a child of this process, on a socket that has no name. Thread-safe.
class EmbeddedServer {
 public:
  explicit EmbeddedServer(const Connection::Options* options) : options_(*options) {}
  // Waits for it to store what it compiled.
  ~EmbeddedServer();

  // Starts the server if it is not running.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> channel();

 private:
  const Connection::Options& options_;
  absl::Mutex mutex_;
  std::unique_ptr<ChildProcess> process_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln

#endif  // KILN_CLIENT_CHANNELS_H_
