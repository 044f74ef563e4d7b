#include "server/observe/tls_context.h"

#include <string_view>
#include <vector>

#include "openssl/err.h"
#include "openssl/pem.h"

namespace kiln {
namespace {

std::shared_ptr<BIO> Open(std::string_view text) {
  return {BIO_new_mem_buf(text.data(), text.size()), BIO_free};
}

std::vector<std::shared_ptr<X509>> ReadCertificates(std::string_view pem) {
  std::vector<std::shared_ptr<X509>> certificates;
  const std::shared_ptr<BIO> text = Open(pem);
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  return certificates;
}

bool SetIdentity(SSL_CTX* context, std::string_view chain, std::string_view key_pem) {
  const auto certificates = ReadCertificates(chain);
  // Without a password, OpenSSL would ask the terminal for one.
  char password[] = "";
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Open(key_pem).get(), nullptr, nullptr, password), EVP_PKEY_free);
  bool ok = key && !certificates.empty() &&
            SSL_CTX_use_cert_and_key(context, certificates[0].get(), key.get(), nullptr, 1) == 1;
  for (size_t i = 1; ok && i < certificates.size(); ++i) {
    ok = SSL_CTX_add1_chain_cert(context, certificates[i].get()) == 1;
  }
  return ok;
}

}  // namespace

absl::StatusOr<std::shared_ptr<SSL_CTX>> NewTlsContext(const TlsKeys& keys) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // A resumed session would skip the check of a client's certificate, which may have expired.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  if (!SetIdentity(context.get(), keys.chain, keys.key)) {
    return absl::InvalidArgumentError("the TLS certificate and key are not a usable pair");
  }
  if (keys.authorities.empty()) return context;
  for (const std::shared_ptr<X509>& authority : ReadCertificates(keys.authorities)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
    SSL_CTX_add_client_CA(context.get(), authority.get());
  }
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

std::optional<std::string> VerifiedSubject(const SSL* session) {
  const X509* certificate = SSL_get0_peer_certificate(session);
  if (certificate == nullptr || SSL_get_verify_result(session) != X509_V_OK) return std::nullopt;
  const std::shared_ptr<BIO> text(BIO_new(BIO_s_mem()), BIO_free);
  X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(text.get(), &data);
  return std::string(data, size);
}

}  // namespace kiln
