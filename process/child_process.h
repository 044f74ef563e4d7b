#ifndef KILN_PROCESS_CHILD_PROCESS_H_
#define KILN_PROCESS_CHILD_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "process/channel.h"
#include "process/file_descriptor.h"

namespace kiln {

// Where one of Kiln's programs, such as "kiln-worker", is: beside the one that is running.
std::string SiblingProgram(std::string_view name);

// A program file, held open so that every child is the same build even if an upgrade replaces it.
class Executable {
 public:
  static absl::StatusOr<Executable> Open(std::string path);

 private:
  friend class ChildProcess;
  Executable(std::string path, FileDescriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  FileDescriptor file_;
};

// A child that its parent talks to over a Channel. It leads a process group of its own, so a
// terminal's Ctrl-C reaches only the parent, and whatever the child starts is killed with it. Of
// the standard streams it keeps only the error stream. Not thread-safe, except where noted.
class ChildProcess {
 public:
  // The program must call ConnectToParent.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(
      const Executable& program, const std::vector<std::string>& arguments = {});
  // Stops the child at once.
  ~ChildProcess() { Stop(); }

  Channel& channel() { return channel_; }
  pid_t pid() const { return pid_; }
  // Thread-safe.
  bool HasEnded() const { return channel_.WaitForHangUp(absl::InfinitePast()); }
  int64_t ResidentBytes() const;

  // Hangs up, gives the child `grace` to exit, kills its process group and reaps it. Says how it
  // ended, as "exited with code 1" or "was killed by signal 11 (Segmentation fault)".
  std::string Stop(absl::Duration grace = absl::ZeroDuration());

 private:
  ChildProcess(pid_t pid, FileDescriptor socket) : pid_(pid), channel_(std::move(socket)) {}

  const pid_t pid_;
  Channel channel_;
  // Empty until the child is reaped.
  std::string ending_;
};

enum class OnHangUp {
  // A background thread kills this process and its group, whatever they are doing.
  kDie,
  // The caller watches the channel itself, and exits.
  kCarryOn,
};

// In a program that ChildProcess started: the channel to the parent, which hangs up when it dies,
// however it dies. Call it once. Exits with a message if the program was started in another way.
Channel& ConnectToParent(OnHangUp on_hang_up = OnHangUp::kDie);

}  // namespace kiln

#endif  // KILN_PROCESS_CHILD_PROCESS_H_
