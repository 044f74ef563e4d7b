#include "process/child_process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace kiln {
namespace {

// The child's end of the channel.
constexpr int kChannelFd = 3;

// A copy that the child's own numbering of its descriptors cannot overwrite.
FileDescriptor AboveChannelFd(const FileDescriptor& fd) {
  return FileDescriptor(fcntl(fd.get(), F_DUPFD_CLOEXEC, kChannelFd + 1));
}

// This process's environment, less the one secret that may be in it.
std::vector<char*> ChildEnvironment() {
  std::vector<char*> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("KILN_TOKEN=")) entries.push_back(*entry);
  }
  entries.push_back(nullptr);
  return entries;
}

// Returns an errno value.
int Spawn(const std::string& file, char* const* argv, int socket, pid_t* pid) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&actions, socket, kChannelFd);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  return posix_spawn(pid, file.c_str(), &actions, &attributes, argv, ChildEnvironment().data());
}

// Leaves the child unreaped, so that its number still names its process group and no other.
bool HasExited(pid_t pid) {
  siginfo_t info = {};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

std::string SiblingProgram(std::string_view name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

absl::StatusOr<Executable> Executable::Open(std::string path) {
  const FileDescriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file.valid()) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot start ", path, ": ", strerror(errno)));
  }
  return Executable(std::move(path), AboveChannelFd(file));
}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    const Executable& program, const std::vector<std::string>& arguments) {
  const auto failure = [&](int error) {
    return absl::UnavailableError(
        absl::StrCat("cannot start ", program.path_, ": ", strerror(error)));
  };
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) return failure(errno);
  FileDescriptor ours(sockets[0]);
  const FileDescriptor theirs = AboveChannelFd(FileDescriptor(sockets[1]));

  std::vector<char*> argv = {const_cast<char*>(program.path_.c_str())};
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  pid_t pid = 0;
  const std::string file = absl::StrCat("/proc/self/fd/", program.file_.get());
  if (const int error = Spawn(file, argv.data(), theirs.get(), &pid)) return failure(error);
  return std::unique_ptr<ChildProcess>(new ChildProcess(pid, std::move(ours)));
}

int64_t ChildProcess::ResidentBytes() const {
  int64_t total_pages = 0, resident_pages = 0;
  std::ifstream(absl::StrCat("/proc/", pid_, "/statm")) >> total_pages >> resident_pages;
  return resident_pages * getpagesize();
}

std::string ChildProcess::Stop(absl::Duration grace) {
  if (!ending_.empty()) return ending_;
  channel_.HangUp();
  const absl::Time deadline = absl::Now() + grace;
  while (absl::Now() < deadline && !HasExited(pid_)) absl::SleepFor(absl::Microseconds(200));
  kill(-pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  ending_ = WIFSIGNALED(status) ? absl::StrCat("was killed by signal ", WTERMSIG(status), " (",
                                               strsignal(WTERMSIG(status)), ")")
                                : absl::StrCat("exited with code ", WEXITSTATUS(status));
  return ending_;
}

Channel& ConnectToParent(OnHangUp on_hang_up) {
  int domain = 0;
  socklen_t size = sizeof domain;
  if (getsockopt(kChannelFd, SOL_SOCKET, SO_DOMAIN, &domain, &size) != 0 || domain != AF_UNIX ||
      getpgrp() != getpid()) {
    std::fprintf(stderr, "%s is a part of Kiln that only the kiln command starts\n",
                 program_invocation_short_name);
    std::exit(2);
  }
  // A child of ours that kept the channel open would hide our death from the parent.
  fcntl(kChannelFd, F_SETFD, FD_CLOEXEC);
  // The kernel named the process after the descriptor that it was started from.
  prctl(PR_SET_NAME, program_invocation_short_name);
  // A background process group may be stopped for writing to the terminal.
  signal(SIGTTOU, SIG_IGN);

  static Channel* const channel = new Channel(FileDescriptor(kChannelFd));
  if (on_hang_up == OnHangUp::kDie) {
    std::thread([] {
      channel->WaitForHangUp();
      kill(0, SIGKILL);
    }).detach();
  }
  return *channel;
}

}  // namespace kiln
