#include "client/checkup/machine.h"

#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ascend_runtime/installation.h"
#include "process/byte_size.h"
#include "runtime/cgroup.h"
#include "tensor/target.h"

namespace kiln::checkup {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLittleRoomBytes = 256 << 20;
// By the numbers that statfs gives. SQLite's log needs memory that all its users share.
constexpr std::pair<uint32_t, std::string_view> kNetworkFileSystems[] = {
    {0x6969, "NFS"},        {0xff534d42, "CIFS"}, {0xfe534d42, "SMB"},    {0x00c36400, "CephFS"},
    {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
};

fs::path NearestExisting(const fs::path& folder) {
  std::error_code ignored;
  fs::path path = fs::absolute(folder, ignored);
  while (path.has_relative_path() && !fs::exists(path, ignored)) path = path.parent_path();
  return path;
}

}  // namespace

Finding CheckCpu() {
  const Target target = HostTarget();
  const int cores = UsableCores();
  std::string detail = absl::StrCat(Name(target), ", ", cores, cores == 1 ? " core" : " cores");
  if (ReadCgroupLimits().cpus == cores) detail += " by the container's limit";
  if (target != Target::kX86_64) return {Verdict::kOk, "cpu", detail};
  return {Verdict::kWarning, "cpu", detail + "; without AVX2 and FMA, kernels are much slower",
          "In a virtual machine, pass the host's CPU model through."};
}

Finding CheckCann() {
  const absl::StatusOr<npu::Installation> cann = npu::FindCann();
  if (!cann.ok()) return {Verdict::kNote, "CANN here", std::string(cann.status().message())};
  if (cann->built_in_ops.empty()) {
    return {Verdict::kWarning, "CANN here",
            absl::StrCat(cann->runtime.string(), " has no operator library beside it"),
            "Install CANN's operator package for your chip: matmul and convolution need it."};
  }
  return {Verdict::kOk, "CANN here", cann->runtime.string()};
}

Finding CheckCacheFolder(const fs::path& folder) {
  const auto trouble = [&](std::string_view cause) {
    return Finding{Verdict::kWarning, "cache folder", absl::StrCat(folder.string(), ": ", cause),
                   "Set KILN_CACHE_DIR to a folder of your own, on a local disk with room."};
  };
  const fs::path existing = NearestExisting(folder);
  struct statfs disk;
  // The last dot makes a file an error.
  if (access((existing / ".").c_str(), W_OK | X_OK) != 0 || statfs(existing.c_str(), &disk) != 0) {
    const char* cause = strerror(errno);
    return trouble(absl::StrCat("cannot write to ", existing.string(), ": ", cause));
  }
  for (const auto& [number, name] : kNetworkFileSystems) {
    if (static_cast<uint32_t>(disk.f_type) == number) {
      return trouble(absl::StrCat("it is on ", name, ", where machines spoil each other's cache"));
    }
  }
  const int64_t room = disk.f_bavail * disk.f_bsize;
  const std::string free = absl::StrCat(FormatByteSize(room), " free");
  if (room < kLittleRoomBytes) return trouble("only " + free);
  return {Verdict::kOk, "cache folder", absl::StrCat(folder.string(), ", ", free)};
}

}  // namespace kiln::checkup
