#ifndef KILN_SERVER_SERVER_H_
#define KILN_SERVER_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/compile_handler.h"
#include "server/executor/executor_service.h"

namespace grpc {
class Server;
class ServerBuilder;
class Service;
}  // namespace grpc

namespace kiln {

// A running Kiln server: the services, health and reflection.
class Server {
 public:
  struct Options {
    CompileHandler::Options compile;
    ExecutorOptions executor;
    Monitor::Logging logging = Monitor::Logging::kOff;
  };

  // Listens on a loopback HOST:PORT, with all workers ready.
  static absl::StatusOr<std::unique_ptr<Server>> Listen(std::string_view address,
                                                        const Options& options);
  // Serves a copy of one connected socket, and starts workers as they are needed.
  static absl::StatusOr<std::unique_ptr<Server>> Embed(int socket, const Options& options);

  // Cancels all calls, and stores what has been compiled.
  ~Server();

  // Where it listens, with the port that the system chose.
  const std::string& address() const { return address_; }

  // Refuses new calls, and gives those under way `grace` to end.
  void Drain(absl::Duration grace);

 private:
  Server(Executable worker_program, const Options& options);
  static absl::StatusOr<std::unique_ptr<Server>> Create(const Options& options,
                                                        grpc::ServerBuilder& builder);

  Monitor monitor_;
  CompileHandler compile_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> grpc_;
  std::string address_;
};

}  // namespace kiln

#endif  // KILN_SERVER_SERVER_H_
