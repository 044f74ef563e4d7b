#ifndef KILN_CLIENT_CONFORMANCE_SELF_TEST_H_
#define KILN_CLIENT_CONFORMANCE_SELF_TEST_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/client.h"
#include "tensor/target.h"

namespace kiln::conformance {

struct Finding {
  // A target may refuse an element type that it lacks.
  enum class Verdict : uint8_t { kPassed, kRefused, kFailed };

  Verdict verdict;
  std::string subject;
  // The worst error, the bandwidth, or what went wrong.
  std::string detail;
};

struct SelfTestOptions {
  Target target;
  // Compiles each case for symbolic sizes alone, takes small samples, and leaves out huge cases.
  bool quick = false;
};

// Runs the cases and the functions through the server's executor, and times a copy. If nothing can
// be run at all, as without a toolchain, that is the only finding.
void SelfTest(Client& client, const SelfTestOptions& options,
              absl::FunctionRef<void(const Finding&)> report);

}  // namespace kiln::conformance

#endif  // KILN_CLIENT_CONFORMANCE_SELF_TEST_H_
