#ifndef KILN_CLIENT_CONNECTION_H_
#define KILN_CLIENT_CONNECTION_H_

#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace kiln {

class ChildProcess;

// The way to a server: a remote one, or an embedded one, which is a child of this process on a
// socket that has no name, and which ends with this process however that ends. Thread-safe.
class Connection {
 public:
  struct Options {
    // HOST:PORT. Empty means $KILN_SERVER, and without that an embedded server.
    std::string address;
    // The embedded server's cache. Empty means the user's cache folder.
    std::string cache_dir;
    // The embedded server's program. Empty means the kiln-server beside the running program.
    std::string server_program;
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
