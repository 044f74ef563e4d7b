#include "server/observe/status_site.h"

#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/observe/metrics.h"
#include "server/observe/page_files.h"

namespace kiln {
namespace {

constexpr char kContentSecurityPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

// Any web page can reach a loopback port under a name of its own that it points at 127.0.0.1. The
// Host header then has that name. Nobody can point a numeric address, or localhost, elsewhere.
bool CannotBeRebound(std::string_view host_header) {
  if (host_header.starts_with('[')) return true;
  const std::string host = absl::AsciiStrToLower(host_header.substr(0, host_header.find(':')));
  return host == "localhost" || host.find_first_not_of("0123456789.") == host.npos;
}

HttpResponse Failure(const absl::Status& status) {
  const int code = absl::IsUnauthenticated(status)    ? 401
                   : absl::IsPermissionDenied(status) ? 403
                   : absl::IsNotFound(status)         ? 404
                   : absl::IsInvalidArgument(status)  ? 400
                                                      : 503;
  return {code, absl::StrCat(status.message(), "\n")};
}

HttpResponse Reply(absl::StatusOr<std::string> body, std::string_view type) {
  return body.ok() ? HttpResponse{.body = *std::move(body), .type = type} : Failure(body.status());
}

}  // namespace

StatusSite::StatusSite(HostPort address, CompileHandler* handler, const Gate* gate)
    : address_(std::move(address)), handler_(*handler), gate_(*gate), data_(handler) {}

absl::StatusOr<std::unique_ptr<StatusSite>> StatusSite::Start(HostPort address,
                                                              CompileHandler* handler,
                                                              const Gate* gate) {
  std::unique_ptr<StatusSite> site(new StatusSite(address, handler, gate));
  const std::string& host = address.host;
  absl::StatusOr<std::unique_ptr<HttpServer>> http = HttpServer::Listen({
      .host = host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
      .port = address.port,
      .tls_keys =
          gate->has_tls() ? std::function<TlsKeys()>([gate] { return gate->tls_keys(); }) : nullptr,
      .headers = {{"Content-Security-Policy", kContentSecurityPolicy},
                  {"X-Content-Type-Options", "nosniff"},
                  {"Cross-Origin-Resource-Policy", "same-origin"},
                  {"Referrer-Policy", "no-referrer"},
                  {"Cache-Control", "no-store"}},
      .handler = std::bind_front(&StatusSite::Respond, site.get()),
  });
  if (!http.ok()) {
    return absl::Status(http.status().code(),
                        absl::StrCat("cannot listen on --http=", address.ToString(), ": ",
                                     http.status().message()));
  }
  site->http_ = *std::move(http);
  return site;
}

std::string StatusSite::url() const {
  return absl::StrCat(gate_.has_tls() ? "https" : "http", "://", address_.host, ":", http_->port());
}

HttpResponse StatusSite::Respond(const HttpRequest& request) {
  const std::string& path = request.path;
  if (path == "/readyz" && draining_) return Failure(absl::UnavailableError("draining"));
  if (path == "/healthz" || path == "/readyz") return {.body = "ok\n"};

  // With TLS, the browser itself refuses a name that is not the certificate's.
  if (address_.IsLoopback() && !gate_.has_tls() && !CannotBeRebound(request.host)) {
    return Failure(absl::PermissionDeniedError(
        "a server on loopback answers only to localhost or a numeric address as its Host"));
  }
  if (path == "/metrics") {
    return Reply(PrometheusText(handler_), "text/plain; version=0.0.4; charset=utf-8");
  }
  std::optional<HttpResponse> file = PageFile(path);
  if (!file) return RespondWithData(request);
  // A browser shows the page all the same, and the page asks for a token.
  if (path == "/" && !gate_.Identify(request.authorization, request.subject).ok())
    file->status = 401;
  return *std::move(file);
}

HttpResponse StatusSite::RespondWithData(const HttpRequest& request) {
  constexpr std::string_view kJson = "application/json";
  const absl::StatusOr<Caller> caller = gate_.Identify(request.authorization, request.subject);
  // The page asks for a token after a 401, which would not help here.
  if (gate_.needs_certificate() && !request.subject) {
    return Failure(absl::PermissionDeniedError(
        "this needs a client certificate: import one into the browser, and load the page again"));
  }
  if (!caller.ok()) return Failure(caller.status());
  if (request.path == "/api/overview") return Reply(data_.Overview(draining_), kJson);

  // The rest shows one client's names and graphs to another.
  if (!caller->Has(Role::kAdmin)) {
    return Failure(absl::PermissionDeniedError("this needs the admin role"));
  }
  if (request.path == "/api/requests") return Reply(data_.Requests(), kJson);
  if (request.path == "/api/kernels") return Reply(data_.Kernels(request.Parameter("q")), kJson);
  if (request.path == "/api/kernel") {
    return Reply(
        data_.KernelText(request.Parameter("key"), request.Parameter("part"), request.abandoned),
        "text/plain; charset=utf-8");
  }
  return Failure(absl::NotFoundError("there is no such page"));
}

}  // namespace kiln
