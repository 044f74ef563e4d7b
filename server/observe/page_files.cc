#include "server/observe/page_files.h"

#include <span>

namespace kiln {
namespace {

constexpr unsigned char kIndex[] = {
#embed "server/observe/page/index.html"
};
constexpr unsigned char kStyle[] = {
#embed "server/observe/page/style.css"
};
constexpr unsigned char kMain[] = {
#embed "server/observe/page/main.js"
};
constexpr unsigned char kView[] = {
#embed "server/observe/page/view.js"
};
constexpr unsigned char kIcon[] = {
#embed "server/observe/page/icon.svg"
};

constexpr struct {
  std::string_view path;
  std::string_view type;
  std::span<const unsigned char> bytes;
} kFiles[] = {
    {"/", "text/html; charset=utf-8", kIndex},
    {"/style.css", "text/css; charset=utf-8", kStyle},
    {"/main.js", "text/javascript; charset=utf-8", kMain},
    {"/view.js", "text/javascript; charset=utf-8", kView},
    {"/icon.svg", "image/svg+xml", kIcon},
};

}  // namespace

std::optional<HttpResponse> PageFile(std::string_view path) {
  for (const auto& file : kFiles) {
    if (file.path != path) continue;
    return HttpResponse{.body = {file.bytes.begin(), file.bytes.end()}, .type = file.type};
  }
  return std::nullopt;
}

}  // namespace kiln
