#ifndef KILN_TESTS_HARNESS_CERTIFICATES_H_
#define KILN_TESTS_HARNESS_CERTIFICATES_H_

#include <string>
#include <string_view>
#include <vector>

namespace kiln::harness {

// The paths of two PEM files.
struct Identity {
  std::string cert_file;
  std::string key_file;

  // --tls-cert-file and --tls-key-file, for a server or a client; then `more`.
  std::vector<std::string> Flags(const std::vector<std::string>& more = {}) const;
};

// A new certificate authority. Keys are ECDSA P-256, and certificates last a day
// unless `days` says otherwise.
class TestAuthority {
 public:
  TestAuthority();

  const std::string& ca_file() const { return own_.cert_file; }

  // For a server or a client. `hosts` is in OpenSSL's form, and `unit` is the subject's OU.
  Identity Issue(std::string_view hosts = "DNS:localhost,IP:127.0.0.1",
                 std::string_view unit = "test", int days = 1) const;

 private:
  const Identity own_;
};

}  // namespace kiln::harness

#endif  // KILN_TESTS_HARNESS_CERTIFICATES_H_
