#include "process/private_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxOutputBytes = 1 << 20;

absl::Status Failed(std::string_view action, const fs::path& path, int error = errno) {
  return absl::UnavailableError(
      absl::StrCat("cannot ", action, " ", path.string(), ": ", strerror(error)));
}

fs::path UnguessablePath() {
  const char* parent = getenv("TMPDIR");
  std::random_device random;
  std::error_code ignored;
  return fs::absolute(parent && *parent ? parent : "/tmp", ignored) /
         absl::StrCat("kiln-", absl::Hex(random()), absl::Hex(random()), absl::Hex(random()));
}

// Holding none of its parent's descriptors, the janitor cannot hide that parent's death.
[[noreturn]] void BeJanitor(const fs::path& folder, int lease) {
  std::error_code ignored;
  std::vector<int> inherited;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", ignored)) {
    int fd = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &fd)) inherited.push_back(fd);
  }
  for (const int fd : inherited) {
    if (fd != lease) close(fd);
  }
  char nothing = 0;
  TEMP_FAILURE_RETRY(read(lease, &nothing, 1));
  fs::remove_all(folder, ignored);
  _exit(0);
}

std::vector<char*> NullTerminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::string ReadStart(int file) {
  std::string text(std::clamp<off_t>(lseek(file, 0, SEEK_END), 0, kMaxOutputBytes), '\0');
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateFolder>> PrivateFolder::Create() {
  std::unique_ptr<PrivateFolder> folder(new PrivateFolder);
  const fs::path path = UnguessablePath();
  // Programs inherit the lease, so none of them can still be writing when the folder is removed.
  int ends[2];
  if (pipe(ends) != 0) return Failed("create", path);
  const FileDescriptor watched(ends[0]);
  folder->lease_ = FileDescriptor(ends[1]);

  // The folder comes only after the janitor has left our process group, which may be killed whole.
  folder->janitor_ = fork();
  if (folder->janitor_ == 0) BeJanitor(path, watched.get());
  if (folder->janitor_ < 0 || setpgid(folder->janitor_, folder->janitor_) != 0 ||
      mkdir(path.c_str(), 0700) != 0) {
    return Failed("create", path);
  }
  folder->path_ = path;
  return folder;
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
  if (janitor_ < 0) return;
  kill(janitor_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(janitor_, nullptr, 0));
}

absl::StatusOr<PrivateFolder::Ending> PrivateFolder::Run(
    std::vector<std::string> command, std::vector<std::string> environment) const {
  const fs::path log_path = path_ / "output.log";
  const FileDescriptor log(open(log_path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!log.valid()) return Failed("create", log_path);
  environment.push_back("TMPDIR=" + path_.string());

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&streams); };
  posix_spawn_file_actions_adddup2(&streams, log.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, log.get(), STDERR_FILENO);
  pid_t pid = 0;
  if (const int error =
          posix_spawn(&pid, command[0].c_str(), &streams, nullptr, NullTerminated(command).data(),
                      NullTerminated(environment).data())) {
    return Failed("start", command[0], error);
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid) return Failed("wait for", command[0]);
  return Ending{.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                .output = ReadStart(log.get())};
}

}  // namespace kiln
