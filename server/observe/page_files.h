#ifndef KILN_SERVER_OBSERVE_PAGE_FILES_H_
#define KILN_SERVER_OBSERVE_PAGE_FILES_H_

#include <optional>
#include <string_view>

#include "server/observe/http_server.h"

namespace kiln {

// The file of page/ at a URL's path. These are the same on every server, and hold no data.
std::optional<HttpResponse> PageFile(std::string_view path);

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_PAGE_FILES_H_
