#include "server/toolchain/toolchain.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "server/cache/key.h"
#include "tensor/ascend_abi.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kInstallCompiler =
    "Install AscendNPU-IR 2.1 (in Huawei's triton-ascend 3.6 package, it is the folder "
    "triton/backends/ascend/bishengir) and put its bin folder on the server's PATH";
constexpr std::string_view kInstallCann =
    "Install the CANN toolkit and source its set_env.sh before starting the server";

std::string_view Variable(const char* name) { return absl::NullSafeStringView(getenv(name)); }

absl::Status Missing(std::string_view file, std::string_view remedy) {
  return absl::FailedPreconditionError(
      absl::StrCat("compiling for Ascend needs ", file, ", which was not found. ", remedy,
                   ". 'kiln compile --emit=info' and '--emit=source' work without it"));
}

// Empty if there is none.
fs::path FindProgram(std::string_view name, std::span<const fs::path> folders) {
  std::error_code ignored;
  for (const fs::path& folder : folders) {
    const fs::path path = folder / name;
    if (access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, ignored)) return path;
  }
  return {};
}

std::vector<fs::path> SearchPath() {
  std::vector<fs::path> folders;
  for (std::string_view folder : absl::StrSplit(Variable("PATH"), ':', absl::SkipEmpty())) {
    folders.emplace_back(folder);
  }
  if (const fs::path home = Variable("ASCEND_HOME_PATH"); !home.empty()) {
    folders.push_back(home / "bin");
  }
  return folders;
}

// No program can set a file's change time, as one can its modification time.
std::string StampOf(const fs::path& file) {
  struct stat status;
  if (stat(file.c_str(), &status) != 0) return "absent\n";
  return absl::StrCat(file.string(), " ", status.st_dev, " ", status.st_ino, " ", status.st_size,
                      " ", status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec, "\n");
}

}  // namespace

absl::StatusOr<Toolchain> Toolchain::Find() {
  Toolchain found;
  std::vector<fs::path>& folders = found.folders_ = SearchPath();
  std::error_code ignored;
  found.compiler_ = fs::canonical(FindProgram("bishengir-compile", folders), ignored);
  if (found.compiler_.empty()) return Missing("bishengir-compile", kInstallCompiler);

  if (const fs::path named = Variable("BISHENG_INSTALL_PATH"); !named.empty()) {
    folders.insert(folders.begin(), named);
  }
  const fs::path bisheng = FindProgram("bisheng", folders);
  if (bisheng.empty()) return Missing("bisheng", kInstallCann);
  folders.insert(folders.begin(), {bisheng.parent_path(), found.compiler_.parent_path()});
  const fs::path linker = FindProgram("ld.lld", folders);
  if (linker.empty()) return Missing("CANN's ld.lld", kInstallCann);

  found.files_ = {found.compiler_, FindProgram("hivmc", folders), FindProgram("hivmc-a5", folders),
                  bisheng, linker};
  for (const Target family : {Target::kAscend910B2, Target::kAscend950Pr_9579}) {
    const fs::path& library = found.files_.emplace_back(found.DeviceLibrary(family));
    if (!fs::is_regular_file(library, ignored)) return Missing(library.string(), kInstallCompiler);
  }
  for (const fs::path& file : found.files_) found.stamp_ += StampOf(file);
  return found;
}

absl::StatusOr<std::string> Toolchain::Digest() const {
  Key digest;
  std::string block(1 << 20, '\0');
  for (const fs::path& file : files_) {
    digest = Key::Of({{"next file", digest.bytes()}});
    if (file.empty()) continue;
    std::ifstream stream(file, std::ios::binary);
    while (stream.read(block.data(), std::ssize(block)).gcount() > 0) {
      digest = Key::Of({{digest.bytes(), std::string_view(block).substr(0, stream.gcount())}});
    }
    if (!stream.eof()) return absl::UnavailableError(absl::StrCat("cannot read ", file.string()));
  }
  return digest.ToHex();
}

fs::path Toolchain::DeviceLibrary(Target target) const {
  return compiler_.parent_path().parent_path() / "lib" /
         (IsAscend950(target) ? "meta_op.aiv.c310.O2.bc" : "meta_op.aiv.c220.O2.bc");
}

std::vector<std::string> Toolchain::Environment() const {
  const auto append_path = [](std::string* out, const fs::path& path) { *out += path.string(); };
  std::vector<std::string> environment = {
      "PATH=" + absl::StrJoin(folders_, ":", append_path),
      "BISHENG_INSTALL_PATH=" + folders_[0].string(),
      // Otherwise it prefers a library form of bisheng, if there is one.
      "BISHENG_BACKEND=process"};
  for (const char* name : {"LD_LIBRARY_PATH", "ASCEND_HOME_PATH"}) {
    if (!Variable(name).empty()) environment.push_back(absl::StrCat(name, "=", Variable(name)));
  }
  return environment;
}

}  // namespace kiln
