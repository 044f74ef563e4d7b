#include "ascend_runtime/installation.h"

#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace kiln::npu {
namespace {

namespace fs = std::filesystem;

std::string_view Variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

std::vector<fs::path> Existing(std::vector<fs::path> files) {
  std::error_code ignored;
  std::erase_if(files, [&](const fs::path& file) { return !fs::exists(file, ignored); });
  return files;
}

// The vendors that config.ini lists as "load_priority=first,second".
std::vector<std::string> VendorsByPriority(const fs::path& vendors) {
  std::vector<std::string> names;
  std::ifstream config(vendors / "config.ini");
  for (std::string line; std::getline(config, line);) {
    const std::pair<std::string_view, std::string_view> setting = absl::StrSplit(line, '=');
    if (absl::StripAsciiWhitespace(absl::StripPrefix(setting.first, "\xEF\xBB\xBF")) !=
        "load_priority") {
      continue;
    }
    for (const auto name : absl::StrSplit(setting.second, ',', absl::SkipWhitespace())) {
      names.emplace_back(absl::StripAsciiWhitespace(name));
    }
  }
  return names;
}

std::vector<fs::path> CustomOpLibraries(const fs::path& home) {
  std::vector<fs::path> libraries;
  const auto add = [&](const fs::path& package) {
    libraries.push_back(package / "op_api/lib/libcust_opapi.so");
  };
  for (const std::string_view package :
       absl::StrSplit(Variable("ASCEND_CUSTOM_OPP_PATH"), ':', absl::SkipEmpty())) {
    add(package);
  }
  const std::string_view opp = Variable("ASCEND_OPP_PATH");
  const fs::path vendors = (opp.empty() ? home / "opp" : fs::path(opp)) / "vendors";
  for (const std::string& vendor : VendorsByPriority(vendors)) add(vendors / vendor);
  return Existing(std::move(libraries));
}

std::vector<fs::path> BuiltInOpLibraries(const fs::path& folder) {
  std::vector<fs::path> libraries;
  for (const char* part : {"_math", "_nn", "_cv", "_transformer", "_oam", "_legacy", ""}) {
    libraries.push_back(folder / absl::StrCat("libopapi", part, ".so"));
  }
  return Existing(std::move(libraries));
}

}  // namespace

absl::StatusOr<Installation> FindCann() {
  std::vector<std::string_view> homes = {Variable("ASCEND_HOME_PATH")};
  if (homes[0].empty()) {
    homes = {"/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"};
  }
  for (const fs::path home : homes) {
    const fs::path folder = home / "lib64";
    const auto runtimes = Existing({folder / "libacl_rt.so", folder / "libascendcl.so"});
    if (runtimes.empty()) continue;
    return Installation{runtimes[0], folder / "libnnopbase.so", CustomOpLibraries(home),
                        BuiltInOpLibraries(folder)};
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "CANN is not installed: there is no lib64/libacl_rt.so or lib64/libascendcl.so in ",
      absl::StrJoin(homes, " or "), "; source CANN's set_env.sh, which sets ASCEND_HOME_PATH"));
}

}  // namespace kiln::npu
