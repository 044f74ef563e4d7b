#ifndef KILN_SERVER_HEALTH_SERVICE_H_
#define KILN_SERVER_HEALTH_SERVICE_H_

#include <memory>

namespace grpc {
class Service;
}

namespace kiln {

// grpc.health.v1.Health. gRPC's own implementation would take in a request of any size up to the
// largest graph's, from anybody. Thread-safe.
class HealthService {
 public:
  // If callers may be strangers, their requests are not read, and every service's name gets the
  // status of the server as a whole.
  static std::unique_ptr<HealthService> Create(bool open_to_strangers);
  virtual ~HealthService() = default;

  virtual grpc::Service* service() = 0;
  // Answers NOT_SERVING from now on. Watches end after saying so, so that none holds up a drain.
  virtual void StopServing() = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_HEALTH_SERVICE_H_
