#ifndef KILN_SERVER_KEYS_H_
#define KILN_SERVER_KEYS_H_

#include <string>
#include <string_view>

#include "server/cache/key.h"
#include "tensor/target.h"

// Everything that the cache is keyed by. `build` is the compiler's digest.
namespace kiln {

// All that decides a program, besides its graph and the compiler.
struct Settings {
  Target target;
  // Flags::Canonical().
  std::string flags;
};

inline Key ProgramKey(std::string_view build, std::string_view graph_digest,
                      const Settings& settings) {
  return Key::Of({{"graph", graph_digest},
                  {"target", Name(settings.target)},
                  {"flags", settings.flags},
                  {"build", build}});
}

// Flags decide what a kernel's body is, and nothing after that.
inline Key KernelKey(std::string_view build, std::string_view body_digest, Target target) {
  return Key::Of({{"body", body_digest}, {"target", Name(target)}, {"build", build}});
}

// For a kernel's "info" or "listing".
inline Key DescriptionKey(std::string_view build, std::string_view what, const Key& kernel) {
  return Key::Of({{"description", what}, {"kernel", kernel.bytes()}, {"build", build}});
}

// For the very bytes of a request, before any worker has read them. It never leaves the process.
inline Key SourceKey(std::string_view format, std::string_view content, const Settings& settings) {
  return Key::Of({{"format", format},
                  {"content", content},
                  {"target", Name(settings.target)},
                  {"flags", settings.flags}});
}

}  // namespace kiln

#endif  // KILN_SERVER_KEYS_H_
