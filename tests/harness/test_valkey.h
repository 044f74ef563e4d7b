#ifndef KILN_TESTS_HARNESS_TEST_VALKEY_H_
#define KILN_TESTS_HARNESS_TEST_VALKEY_H_

#include <optional>
#include <string>
#include <vector>

#include "tests/harness/process.h"

namespace kiln::harness {

// A loopback port that was free a moment ago.
int FreePort();

// A real, empty Valkey on a free loopback port, ready once it is constructed.
class TestValkey {
 public:
  // More words for valkey-server, such as {"--maxmemory", "1mb"}.
  explicit TestValkey(std::vector<std::string> arguments = {}, std::string password = "");

  std::string url() const;
  // What makes a `kiln serve` one of this store's replicas, all with one signing key; then `more`.
  std::vector<std::string> ReplicaFlags(const std::vector<std::string>& more = {}) const;
  Process& process() { return *process_; }

  // Kills it, if it is running, and starts an empty one on the same port.
  void Restart();

  // The reply's strings or numbers; none for nil. An error is a CHECK failure.
  std::vector<std::string> Command(const std::vector<std::string>& words) const;

 private:
  bool Start();

  const std::vector<std::string> arguments_;
  const std::string password_;
  const std::string signing_key_file_ = WriteFile("signing.key", std::string(32, 'k'));
  int port_ = 0;
  std::optional<Process> process_;
};

}  // namespace kiln::harness

#endif  // KILN_TESTS_HARNESS_TEST_VALKEY_H_
