#ifndef KILN_PROCESS_PRIVATE_FOLDER_H_
#define KILN_PROCESS_PRIVATE_FOLDER_H_

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "process/file_descriptor.h"

namespace kiln {

// A new folder under $TMPDIR, closed to other users, for another program to work in. It is removed
// even if this process is killed, by a small process that does nothing but wait for that.
class PrivateFolder {
 public:
  struct Ending {
    // One of these is zero.
    int exit_code = 0;
    int signal = 0;
    // The start of what it wrote to its two output streams.
    std::string output;
  };

  static absl::StatusOr<std::unique_ptr<PrivateFolder>> Create();
  ~PrivateFolder();

  const std::filesystem::path& path() const { return path_; }

  // Runs a program, by its path and without a shell, and waits for it. Its environment is the one
  // given, with this folder as $TMPDIR. It and its children stay in this process's group, so in a
  // ChildProcess they are under the parent's time limit, and are killed along with this process.
  absl::StatusOr<Ending> Run(std::vector<std::string> command,
                             std::vector<std::string> environment) const;

 private:
  PrivateFolder() = default;

  std::filesystem::path path_;
  pid_t janitor_ = -1;
  // The janitor sets to work once no process holds this.
  FileDescriptor lease_;
};

}  // namespace kiln

#endif  // KILN_PROCESS_PRIVATE_FOLDER_H_
