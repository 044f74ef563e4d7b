#ifndef KILN_SERVER_OBSERVE_STATUS_SITE_H_
#define KILN_SERVER_OBSERVE_STATUS_SITE_H_

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "process/host_port.h"
#include "server/auth/gate.h"
#include "server/compile_handler.h"
#include "server/observe/http_server.h"
#include "server/observe/page_data.h"

namespace kiln {

// What --http serves, and to whom: the probes, the metrics and the status page. Thread-safe.
class StatusSite {
 public:
  // The site has the gate's TLS and credentials, and is ready at once. Both must outlive it.
  static absl::StatusOr<std::unique_ptr<StatusSite>> Start(HostPort address,
                                                           CompileHandler* handler,
                                                           const Gate* gate);

  std::string url() const;

  // From now on /readyz fails.
  void SetDraining() { draining_ = true; }

 private:
  StatusSite(HostPort address, CompileHandler* handler, const Gate* gate);

  HttpResponse Respond(const HttpRequest& request);
  HttpResponse RespondWithData(const HttpRequest& request);

  const HostPort address_;
  CompileHandler& handler_;
  const Gate& gate_;
  PageData data_;
  std::atomic<bool> draining_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_STATUS_SITE_H_
