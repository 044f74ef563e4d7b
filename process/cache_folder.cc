#include "process/cache_folder.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace kiln {

std::string UserCacheDir() {
  const auto variable = [](const char* name) { return absl::NullSafeStringView(getenv(name)); };
  if (!variable("KILN_CACHE_DIR").empty()) return std::string(variable("KILN_CACHE_DIR"));
  if (!variable("XDG_CACHE_HOME").empty()) return absl::StrCat(variable("XDG_CACHE_HOME"), "/kiln");
  if (!variable("HOME").empty()) return absl::StrCat(variable("HOME"), "/.cache/kiln");
  return absl::StrCat("/tmp/kiln-", geteuid());
}

}  // namespace kiln
