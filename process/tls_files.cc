#include "process/tls_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "process/secret_file.h"

namespace kiln {
namespace {

constexpr std::string_view kCertOption = "--tls-cert-file";
constexpr std::string_view kKeyOption = "--tls-key-file";

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

std::unique_ptr<BIO, decltype(&BIO_free)> Reader(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// By default OpenSSL would ask on the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

absl::Status Bad(std::string_view option, std::string_view path, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(option, "=", path, ": ", cause));
}

// Checks them all.
absl::StatusOr<Certificate> FirstCertificate(std::string_view option, std::string_view path,
                                             const std::string& pem) {
  const auto reader = Reader(pem);
  const auto next = [&] {
    return Certificate(PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr), X509_free);
  };
  Certificate first = next();
  if (!first) return Bad(option, path, "it holds no whole certificate in PEM format");
  while (next()) {
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Bad(option, path, "a certificate is damaged or cut short");
  }
  return first;
}

}  // namespace

absl::StatusOr<TlsKeys> TlsFiles::Read() const {
  if (cert_file.empty() != key_file.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(kCertOption, " and ", kKeyOption, " must be given together"));
  }
  TlsKeys keys;
  if (!cert_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(keys.chain, ReadSecretFile(kCertOption, cert_file));
    ABSL_ASSIGN_OR_RETURN(keys.key, ReadSecretFile(kKeyOption, key_file));
  }
  if (!ca_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(keys.authorities, ReadSecretFile(ca_option, ca_file));
  }
  return keys;
}

absl::Status TlsFiles::Check(const TlsKeys& keys) const {
  // What is left in this thread's queue of errors would be taken for its next handshake's.
  absl::Cleanup forget_errors = ERR_clear_error;
  if (!ca_file.empty()) {
    ABSL_RETURN_IF_ERROR(FirstCertificate(ca_option, ca_file, keys.authorities).status());
  }
  if (cert_file.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Certificate own,
                        FirstCertificate(kCertOption, cert_file, keys.chain));
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(Reader(keys.key).get(), nullptr, NoPassword, nullptr), EVP_PKEY_free);
  if (!key) return Bad(kKeyOption, key_file, "it holds no unencrypted private key in PEM format");
  if (X509_check_private_key(own.get(), key.get()) != 1) {
    return Bad(kKeyOption, key_file, "it is not the key of the certificate in " + cert_file);
  }
  // The peer would only hang up.
  if (X509_cmp_current_time(X509_get0_notAfter(own.get())) < 0) {
    return Bad(kCertOption, cert_file, "the certificate has expired");
  }
  return absl::OkStatus();
}

}  // namespace kiln
