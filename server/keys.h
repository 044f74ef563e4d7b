#ifndef KILN_SERVER_KEYS_H_
#define KILN_SERVER_KEYS_H_

#include <string>
#include <string_view>

#include "server/cache/key.h"
#include "tensor/target.h"

// Everything that the cache is keyed by. `build` is the compiler's digest.
namespace kiln {

// Toolchain::Digest(), and the stamp of the files that have it here. Both are empty for a CPU, and
// for Ascend kernels that are to have no binaries.
struct ToolchainIdentity {
  std::string digest;
  std::string stamp;
};

// All that decides a program, besides its graph and the compiler.
struct Settings {
  Target target;
  // Flags::Canonical().
  std::string flags;
  ToolchainIdentity toolchain;
};

inline Key ProgramKey(std::string_view build, std::string_view graph_digest,
                      const Settings& settings) {
  return Key::Of({{"graph", graph_digest},
                  {"target", Name(settings.target)},
                  {"flags", settings.flags},
                  {"toolchain", settings.toolchain.digest},
                  {"build", build}});
}

// Flags decide what a kernel's body is, and nothing after that.
inline Key KernelKey(std::string_view build, std::string_view toolchain,
                     std::string_view body_digest, Target target) {
  return Key::Of({{"body", body_digest},
                  {"target", Name(target)},
                  {"toolchain", toolchain},
                  {"build", build}});
}

// For the digest of the toolchain whose files have this stamp.
inline Key ToolchainKey(std::string_view build, std::string_view stamp) {
  return Key::Of({{"stamp", stamp}, {"build", build}});
}

// For a kernel's info, listing or source.
inline Key DescriptionKey(std::string_view build, std::string_view what, const Key& kernel) {
  return Key::Of({{"description", what}, {"kernel", kernel.bytes()}, {"build", build}});
}

// For the very bytes of a request, before any worker has read them. It never leaves the process.
inline Key SourceKey(std::string_view format, std::string_view content, const Settings& settings) {
  return Key::Of({{"format", format},
                  {"content", content},
                  {"target", Name(settings.target)},
                  {"flags", settings.flags},
                  {"toolchain", settings.toolchain.digest}});
}

}  // namespace kiln

#endif  // KILN_SERVER_KEYS_H_
