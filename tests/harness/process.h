#ifndef KILN_TESTS_HARNESS_PROCESS_H_
#define KILN_TESTS_HARNESS_PROCESS_H_

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

// Running real programs in tests and benchmarks. Whatever cannot be set up is a CHECK failure.
namespace kiln::harness {

// A new, empty folder that lasts until this process exits.
std::string NewFolder();
// Writes a file in a new folder, and gives its path.
std::string WriteFile(std::string_view name, std::string_view content);
std::string ReadFile(const std::string& path);

// Whether the condition came true within 30 seconds.
bool Eventually(absl::FunctionRef<bool()> condition);

// Zombies do not count.
bool IsRunning(pid_t pid);
std::vector<pid_t> ChildrenOf(pid_t parent);

struct Outcome {
  // 128 and the signal's number if it was killed.
  int exit_code = 0;
  std::string out;
  std::string err;
};

// A program whose output is kept. It sees no $KILN_SERVER, and a cache folder and a configuration
// folder of its own, unless `environment` ("NAME=value") sets them.
class Process {
 public:
  explicit Process(std::vector<std::string> argv, std::vector<std::string> environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills it, if it is still running.
  ~Process();

  pid_t pid() const { return pid_; }
  // What it has written so far.
  std::string out() const { return ReadFile(folder_ + "/out"); }
  std::string err() const { return ReadFile(folder_ + "/err"); }

  Outcome Wait();
  Outcome Stop(int signal);

 private:
  const std::string folder_ = NewFolder();
  pid_t pid_ = 0;
  int exit_code_ = -1;
};

// The target must have //:kiln in its data.
inline constexpr char kKiln[] = "./kiln";

Outcome RunKiln(std::vector<std::string> arguments, std::vector<std::string> environment = {});

}  // namespace kiln::harness

#endif  // KILN_TESTS_HARNESS_PROCESS_H_
