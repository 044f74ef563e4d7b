#ifndef KILN_SERVER_SERVER_H_
#define KILN_SERVER_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/auth/gate.h"
#include "server/compile_handler.h"
#include "server/executor/executor_service.h"
#include "server/health_service.h"
#include "server/observe/status_site.h"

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
    // The rest is for a server that listens.
    Gate::Options gate;
    // HOST:PORT for the probes, the metrics and the status page, or nothing.
    std::string http;
    // A client that has calls open, and shows no sign of life for this long, is taken to be gone.
    absl::Duration client_timeout = absl::Seconds(30);
    // Clients then make their next call on a new connection, which may reach a new replica.
    absl::Duration max_connection_age = absl::Minutes(10);
  };

  // Listens on HOST:PORT, with all workers ready.
  static absl::StatusOr<std::unique_ptr<Server>> Listen(std::string_view address,
                                                        const Options& options);
  // Serves a copy of one connected socket, and starts workers as they are needed.
  static absl::StatusOr<std::unique_ptr<Server>> Embed(int socket, const Options& options);

  // Cancels all calls, and stores what has been compiled.
  ~Server();

  // Where it listens, with the port that the system chose.
  const std::string& address() const { return address_; }
  // Null without Options::http.
  const StatusSite* site() const { return site_.get(); }

  // Turns NOT_SERVING, sends clients elsewhere, and gives the work under way `grace` to end.
  // Returns as soon as it has.
  void Drain(absl::Duration grace);

 private:
  Server(Executable worker_program, const Options& options);
  static absl::StatusOr<std::unique_ptr<Server>> Create(const Options& options,
                                                        grpc::ServerBuilder& builder);
  bool IsBusy();

  Monitor monitor_;
  CompileHandler compile_;
  SessionSlots sessions_;
  // These two are null in an embedded server.
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<HealthService> health_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<StatusSite> site_;
  std::string address_;
};

}  // namespace kiln

#endif  // KILN_SERVER_SERVER_H_
