#include "tests/harness/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <memory>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "tests/harness/process.h"

namespace kiln::harness {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

std::unique_ptr<BIO, decltype(&BIO_free)> Open(const std::string& path, const char* mode) {
  return {BIO_new_file(path.c_str(), mode), BIO_free};
}

void AddToSubject(X509* certificate, const char* field, std::string_view value) {
  CHECK(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(value.data()),
                                   static_cast<int>(value.size()), -1, 0));
}

void Sign(X509* certificate, X509* issuer, EVP_PKEY* issuer_key) {
  CHECK(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)));
  CHECK(X509_sign(certificate, issuer_key, EVP_sha256()));
}

// Without an issuer, it signs itself.
Identity Create(std::string_view unit, int extension_id, const std::string& extension_value,
                const Identity* issuer, int days = 1) {
  constexpr int kDay = 24 * 60 * 60;
  static std::atomic<int> count;
  const int serial = ++count;
  const Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate owner(X509_new(), X509_free);
  X509* certificate = owner.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), int64_t{days} * kDay);
  CHECK(X509_set_pubkey(certificate, key.get()));
  AddToSubject(certificate, "OU", unit);
  AddToSubject(certificate, "CN", absl::StrCat("kiln-test-", serial));
  X509_EXTENSION* extension =
      X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension_value.c_str());
  CHECK(extension && X509_add_ext(certificate, extension, -1)) << extension_value;
  X509_EXTENSION_free(extension);

  if (issuer == nullptr) {
    Sign(certificate, certificate, key.get());
  } else {
    const Certificate signer(
        PEM_read_bio_X509(Open(issuer->cert_file, "r").get(), nullptr, nullptr, nullptr),
        X509_free);
    const Key signer_key(
        PEM_read_bio_PrivateKey(Open(issuer->key_file, "r").get(), nullptr, nullptr, nullptr),
        EVP_PKEY_free);
    Sign(certificate, signer.get(), signer_key.get());
  }

  const std::string folder = NewFolder();
  Identity files = {folder + "/tls.crt", folder + "/tls.key"};
  CHECK(PEM_write_bio_X509(Open(files.cert_file, "w").get(), certificate));
  CHECK(PEM_write_bio_PrivateKey(Open(files.key_file, "w").get(), key.get(), nullptr, nullptr, 0,
                                 nullptr, nullptr));
  return files;
}

}  // namespace

std::vector<std::string> Identity::Flags(const std::vector<std::string>& more) const {
  std::vector<std::string> flags = {"--tls-cert-file=" + cert_file, "--tls-key-file=" + key_file};
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

TestAuthority::TestAuthority()
    : own_(Create("authority", NID_basic_constraints, "critical,CA:TRUE", nullptr)) {}

Identity TestAuthority::Issue(std::string_view hosts, std::string_view unit, int days) const {
  return Create(unit, NID_subject_alt_name, std::string(hosts), &own_, days);
}

}  // namespace kiln::harness
