#include "client/mindspore/embedded_files.h"

#include <span>

namespace kiln::mindspore {
namespace {

constexpr unsigned char kShim[] = {
#embed "client/mindspore/shim/shim.so"
};
constexpr unsigned char kAkg[] = {
#embed "client/mindspore/python/akg/__init__.py"
};
constexpr unsigned char kAkgMs[] = {
#embed "client/mindspore/python/akg/ms.py"
};
constexpr unsigned char kSiteCustomize[] = {
#embed "client/mindspore/python/sitecustomize.py"
};

std::string_view Text(std::span<const unsigned char> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::string_view ShimLibrary() { return Text(kShim); }

std::vector<EmbeddedFile> PythonFiles() {
  return {{"akg/__init__.py", Text(kAkg)},
          {"akg/ms.py", Text(kAkgMs)},
          {"sitecustomize.py", Text(kSiteCustomize)}};
}

}  // namespace kiln::mindspore
