#include "client/mindspore/outage.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/settings.h"
#include "process/file_descriptor.h"

namespace kiln::mindspore {
namespace {

constexpr char kVariable[] = "KILN_MINDSPORE_OUTAGE_FILE";
constexpr absl::Duration kPatienceAfterOutage = absl::Milliseconds(300);

const char* OutageFile() {
  const char* path = std::getenv(kVariable);
  return path ? path : "";
}

}  // namespace

void NameOutageFile(const std::filesystem::path& folder) {
  const auto job = absl::Uniform<uint64_t>(absl::BitGen());
  setenv(kVariable, (folder / absl::StrCat("outage-", absl::Hex(job))).c_str(), /*replace=*/0);
}

bool MayFallBack(const Connection::Options& server) {
  return !server.address.empty() && server.fallback == kFallBackLocally;
}

Connection::Options ForRemoteCalls(Connection::Options server) {
  if (MayFallBack(server) && access(OutageFile(), F_OK) == 0) {
    server.connect_timeout = std::min(server.connect_timeout, kPatienceAfterOutage);
  }
  server.fallback = "none";
  return server;
}

void ReportOutage(const absl::Status& cause) {
  const FileDescriptor file(open(OutageFile(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid() && errno == EEXIST) return;
  absl::FPrintF(stderr, "kiln: warning: %s; compiling on this machine until a server answers\n",
                cause.message());
}

}  // namespace kiln::mindspore
