#include "client/mindspore/private_files.h"

#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/atomic_file.h"

namespace kiln::mindspore {

absl::Status MakePrivateFolder(const std::filesystem::path& folder) {
  ABSL_RETURN_IF_ERROR(CreateFolder(folder.parent_path()));
  struct stat found;
  if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || lstat(folder.c_str(), &found) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot create ", folder.string()));
  }
  if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || (found.st_mode & 0022) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(folder.string(), " must be a folder that you own and nobody else can write"));
  }
  return absl::OkStatus();
}

absl::Status WritePrivateFile(const std::filesystem::path& path, std::string_view content) {
  return CreateAtomically(path, content, /*replace=*/true, 0600).status();
}

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest);
}

}  // namespace kiln::mindspore
