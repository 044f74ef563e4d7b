#ifndef KILN_TESTS_HARNESS_TEST_SERVER_H_
#define KILN_TESTS_HARNESS_TEST_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "client/client.h"
#include "tests/harness/process.h"

namespace kiln::harness {

// A real `kiln serve` on a free loopback port, ready once it is constructed.
class TestServer {
 public:
  // Unless the flags say otherwise, it has one worker and an empty cache.
  explicit TestServer(std::vector<std::string> flags = {}, std::string kiln = kKiln);

  const std::string& address() const { return address_; }
  Process& process() { return process_; }
  Client& client() { return *client_; }

  // Sends a signal to each worker and executor.
  void SignalChildren(int signal);

 private:
  Process process_;
  std::string address_;
  std::unique_ptr<Client> client_;
};

// IR text for a graph of `kernels` distinct kernels that cannot fuse. Graphs of different `family`
// share none of them.
std::string ChainOfKernels(int kernels, int family = 0);

// The model that IR text describes.
Model ModelOf(std::string_view text);

}  // namespace kiln::harness

#endif  // KILN_TESTS_HARNESS_TEST_SERVER_H_
