#include "server/auth/gate.h"

#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "grpc/credentials.h"
#include "grpcpp/security/auth_metadata_processor.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/slice.h"
#include "process/secret_file.h"
#include "server/auth/policy.h"
#include "server/auth/reloader.h"

namespace kiln {
namespace {

namespace tls = grpc::experimental;

constexpr absl::Duration kPollInterval = absl::Milliseconds(400);

std::string_view View(grpc::string_ref text) { return {text.data(), text.size()}; }

std::string_view Find(const grpc::AuthMetadataProcessor::InputMetadata& headers, const char* name) {
  const auto header = headers.find(name);
  return header == headers.end() ? "" : View(header->second);
}

// The handshake has verified any certificate that was shown.
std::optional<std::string> Subject(const grpc::AuthContext& peer) {
  if (peer.FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) return std::nullopt;
  const auto subject = peer.FindPropertyValues(GRPC_X509_SUBJECT_PROPERTY_NAME);
  return std::string(subject.empty() ? "" : View(subject[0]));
}

// The class behind grpc::InsecureServerCredentials refuses to have a Guard.
class PlainText final : public grpc::ServerCredentials {
 public:
  PlainText() : ServerCredentials(grpc_insecure_server_credentials_create()) {}

  // gRPC's C++ layer has this for TLS alone. The processor must not block, and is given no peer.
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& guard) override {
    guard_ = guard;
    grpc_server_credentials_set_auth_metadata_processor(c_creds(),
                                                        {.process = Ask, .state = guard.get()});
  }

 private:
  static void Ask(void* guard, grpc_auth_context*, const grpc_metadata* metadata, size_t count,
                  grpc_process_auth_metadata_done_cb done, void* call) {
    grpc::AuthMetadataProcessor::InputMetadata headers;
    for (const grpc_metadata& header : std::span(metadata, count)) {
      headers.emplace(grpc::StringRefFromSlice(&header.key),
                      grpc::StringRefFromSlice(&header.value));
    }
    const grpc::Status status = static_cast<grpc::AuthMetadataProcessor*>(guard)->Process(
        headers, nullptr, nullptr, nullptr);
    done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.error_code()),
         status.ok() ? nullptr : status.error_message().c_str());
  }

  std::shared_ptr<grpc::AuthMetadataProcessor> guard_;
};

}  // namespace

// gRPC asks this before it reads a call's messages, so a refused caller has nothing buffered.
class Gate::Guard final : public grpc::AuthMetadataProcessor {
 public:
  explicit Guard(const Gate* gate) : gate_(*gate) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& headers, grpc::AuthContext* peer, OutputMetadata*,
                       OutputMetadata*) override {
    const std::string_view method = Find(headers, ":path");
    if (IsOpen(method)) return grpc::Status::OK;
    const absl::StatusOr<Caller> caller = gate_.Identify(
        Find(headers, "authorization"), gate_.needs_certificate_ ? Subject(*peer) : std::nullopt);
    const absl::Status status = caller.ok() ? Authorize(*caller, method) : caller.status();
    if (!status.ok() && gate_.on_refusal_) {
      gate_.on_refusal_({method, Find(headers, "kiln-job"), Find(headers, "kiln-rank"), status});
    }
    return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
  }

 private:
  const Gate& gate_;
};

absl::Status Gate::Options::CheckExposure(std::string_view option, const HostPort& address) const {
  if (address.IsLoopback() || insecure || (has_tls() && authenticates())) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(option, "=", address.ToString(), " is not a loopback address, so it needs ",
                   has_tls() ? "" : "TLS (--tls-cert-file and --tls-key-file)",
                   has_tls() || authenticates() ? "" : " and ",
                   authenticates() ? "" : "either --tokens-file or --tls-client-ca-file",
                   "; --insecure does without, on a network where everybody is trusted"));
}

absl::StatusOr<std::unique_ptr<Gate>> Gate::Open(const Options& options) {
  std::unique_ptr<Gate> gate(new Gate);
  gate->needs_certificate_ = !options.tls_client_ca_file.empty();
  ABSL_RETURN_IF_ERROR(gate->StartTokens(options.tokens_file));
  ABSL_RETURN_IF_ERROR(gate->StartTls(options));
  if (options.authenticates()) {
    gate->credentials_->SetAuthMetadataProcessor(std::make_shared<Guard>(gate.get()));
  }
  if (gate->polls_.empty()) return gate;
  gate->poller_ = std::thread([gate = gate.get()] {
    while (!gate->closing_.WaitForNotificationWithTimeout(kPollInterval)) {
      for (auto& poll : gate->polls_) poll();
    }
  });
  return gate;
}

Gate::~Gate() {
  closing_.Notify();
  if (poller_.joinable()) poller_.join();
}

TlsKeys Gate::tls_keys() const {
  absl::MutexLock lock(mutex_);
  return tls_keys_;
}

absl::StatusOr<Caller> Gate::Identify(std::string_view authorization,
                                      const std::optional<std::string>& subject) const {
  if (needs_certificate_) {
    if (!subject) {
      return absl::UnauthenticatedError(
          "a client certificate is required: set --tls-cert-file and --tls-key-file");
    }
    if (!authenticator_->required()) return CertificateHolder(*subject);
  }
  return authenticator_->Authenticate(BearerToken(authorization));
}

std::string Gate::CallerName(const grpc::ServerContextBase& call) const {
  if (!needs_certificate_ && !authenticator_->required()) return "";
  const absl::StatusOr<Caller> caller =
      Identify(Find(call.client_metadata(), "authorization"),
               needs_certificate_ ? Subject(*call.auth_context()) : std::nullopt);
  return caller.ok() ? caller->name : "";
}

absl::Status Gate::StartTokens(const std::string& path) {
  authenticator_ = std::make_unique<Authenticator>(/*required=*/!path.empty());
  if (path.empty()) return absl::OkStatus();
  const auto reloader = std::make_shared<Reloader<std::string>>(
      [path] { return ReadSecretText("--tokens-file", path); },
      [this, path](const std::string& text) {
        const absl::Status status = authenticator_->SetTokens(text);
        return absl::Status(status.code(),
                            absl::StrCat("--tokens-file=", path, ": ", status.message()));
      });
  polls_.emplace_back([reloader] { reloader->Poll(); });
  return reloader->Load();
}

absl::Status Gate::StartTls(const Options& options) {
  const TlsFiles files = {options.tls_cert_file, options.tls_key_file, options.tls_client_ca_file,
                          "--tls-client-ca-file"};
  if (files.cert_file.empty() && files.key_file.empty()) {
    credentials_ = std::make_shared<PlainText>();
    if (files.ca_file.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--tls-client-ca-file needs --tls-cert-file and --tls-key-file");
  }

  // gRPC's own file watcher would serve whatever it finds, half a file or none.
  const auto provider = std::make_shared<tls::InMemoryCertificateProvider>();
  const auto reloader = std::make_shared<Reloader<TlsKeys>>(
      [files] { return files.Read(); },
      [this, files, provider](const TlsKeys& keys) -> absl::Status {
        ABSL_RETURN_IF_ERROR(files.Check(keys));
        if (!files.ca_file.empty()) ABSL_RETURN_IF_ERROR(provider->UpdateRoot(keys.authorities));
        ABSL_RETURN_IF_ERROR(provider->UpdateIdentityKeyCertPair(
            std::vector<tls::IdentityKeyOrSignerCertPair>{{keys.key, keys.chain}}));
        absl::MutexLock lock(mutex_);
        tls_keys_ = keys;
        return absl::OkStatus();
      });
  ABSL_RETURN_IF_ERROR(reloader->Load());
  polls_.emplace_back([reloader] { reloader->Poll(); });

  ABSL_ASSIGN_OR_RETURN(auto settings, tls::TlsServerCredentialsOptions::Create(provider));
  if (!files.ca_file.empty()) {
    settings.set_root_certificate_provider(provider);
    // The Guard insists on one, not the handshake, so that health checks need none.
    settings.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  credentials_ = tls::TlsServerCredentials(settings);
  return absl::OkStatus();
}

}  // namespace kiln
