#ifndef KILN_SERVER_OBSERVE_HTTP_SERVER_H_
#define KILN_SERVER_OBSERVE_HTTP_SERVER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "process/tls_files.h"

namespace kiln {

struct HttpRequest {
  std::string path;
  std::multimap<std::string, std::string> query;
  // The headers of these names, or nothing.
  std::string host;
  std::string authorization;
  // The subject, as RFC 2253 writes it, of the client's certificate if it showed a valid one.
  std::optional<std::string> subject;
  // True once the client has gone or the server is stopping.
  std::function<bool()> abandoned;

  // Empty if the query has no such parameter.
  std::string_view Parameter(const std::string& name) const {
    const auto found = query.find(name);
    return found == query.end() ? std::string_view() : found->second;
  }
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string_view type = "text/plain; charset=utf-8";
};

// Answers GET and HEAD, one request a connection. A new connection is always served at once: when
// there are too many, the one that has kept the server waiting longest is closed.
class HttpServer {
 public:
  struct Options {
    // Numeric, without brackets.
    std::string host;
    // 0 lets the system choose.
    int port = 0;
    // For HTTPS. It is asked at each connection, so that a renewal takes effect at once.
    std::function<TlsKeys()> tls_keys;
    // Sent with every response.
    std::map<std::string, std::string> headers;
    // Called on many threads at once. It may block until the request is abandoned.
    std::function<HttpResponse(const HttpRequest&)> handler;
  };

  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(Options options);

  // Closes all connections, and waits for their handlers.
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_HTTP_SERVER_H_
