#ifndef KILN_SERVER_TOOLCHAIN_TOOLCHAIN_H_
#define KILN_SERVER_TOOLCHAIN_TOOLCHAIN_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/target.h"

namespace kiln {

// The installed files that turn MLIR into Ascend binaries: Huawei's bishengir-compile, with its
// hivmc and device libraries, and CANN's bisheng and linker.
class Toolchain {
 public:
  // Looks where the vendor's compiler itself looks, and reads no file. If a part is missing, the
  // error is FailedPrecondition and says what to install.
  static absl::StatusOr<Toolchain> Find();

  // Changes whenever one of the files is written, replaced or moved. It means nothing elsewhere.
  const std::string& stamp() const { return stamp_; }
  // SHA-256, in hexadecimal, of the files' contents, wherever they are. It reads about 500 MB.
  absl::StatusOr<std::string> Digest() const;

  const std::filesystem::path& compiler() const { return compiler_; }
  std::filesystem::path DeviceLibrary(Target target) const;
  // One in which the compiler uses these very files, and sees none of its debugging switches.
  std::vector<std::string> Environment() const;

 private:
  std::filesystem::path compiler_;
  // Where the compiler finds the other programs. That of bisheng is first.
  std::vector<std::filesystem::path> folders_;
  // Each in its fixed place; empty where an optional one is absent.
  std::vector<std::filesystem::path> files_;
  std::string stamp_;
};

}  // namespace kiln

#endif  // KILN_SERVER_TOOLCHAIN_TOOLCHAIN_H_
