#include "tests/ascend_sim/environment.h"

#include <cstdlib>
#include <filesystem>

namespace kiln::ascend_sim {
namespace {

// This package among the running program's Bazel runfiles.
std::string Package() {
  const std::string own = std::filesystem::read_symlink("/proc/self/exe").string() + ".runfiles";
  const char* test = std::getenv("TEST_SRCDIR");
  return (test ? test : own) + "/kiln/tests/ascend_sim";
}

}  // namespace

std::vector<std::string> Environment() {
  const std::string package = Package();
  const char* path = std::getenv("PATH");
  return {
      std::string("PATH=" KILN_BISHENGIR "/bin:") + (path ? path : "/usr/bin:/bin"),
      // Not on PATH, where a linker that does nothing would be found by other programs too.
      "BISHENG_INSTALL_PATH=" + package + "/doubles",
      "ASCEND_HOME_PATH=" + package + "/cann",
      "ASCEND_OPP_PATH=" + package + "/cann/opp",
  };
}

void EnterEnvironment() {
  for (const std::string& variable : Environment()) {
    const size_t equals = variable.find('=');
    setenv(variable.substr(0, equals).c_str(), variable.c_str() + equals + 1, /*overwrite=*/1);
  }
}

}  // namespace kiln::ascend_sim
