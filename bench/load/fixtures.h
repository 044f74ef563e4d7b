#ifndef KILN_BENCH_LOAD_FIXTURES_H_
#define KILN_BENCH_LOAD_FIXTURES_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/client.h"
#include "tests/harness/test_server.h"
#include "tests/harness/test_valkey.h"

namespace kiln::bench {

enum class Setup : uint8_t {
  kPlain,
  // TLS and a token.
  kTls,
  // As the chart deploys it: also a shared store, and the port for metrics.
  kCluster,
};

// A real server with an empty cache, its default log, and a worker for each core.
class Replica {
 public:
  explicit Replica(Setup setup, std::vector<std::string> flags = {});

  // A client that has not connected yet, and shares no connection.
  std::unique_ptr<Client> NewClient(int rank = 0) const;
  pid_t pid() { return server_->process().pid(); }
  static int workers();

 private:
  std::optional<harness::TestValkey> store_;
  std::optional<harness::TestServer> server_;
  Connection::Options client_options_;
};

// A chain of distinct kernels: GELU, LayerNorm, softmax and SwiGLU in turn, on 64x768. Models of
// different `family` share none.
Model Layers(int kernels, int family = 0);

// Of all of a process's threads, without its children.
double CpuMillis(pid_t pid);
// A figure in /proc/PID/status, such as "VmRSS"; 0 if the process has gone.
double Mebibytes(pid_t pid, std::string_view field);
double ChildrenMebibytes(pid_t parent, std::string_view field);

}  // namespace kiln::bench

#endif  // KILN_BENCH_LOAD_FIXTURES_H_
