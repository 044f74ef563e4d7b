#include "tests/harness/process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace kiln::harness {
namespace {

class TemporaryRoot {
 public:
  TemporaryRoot() {
    const char* parent = getenv("TEST_TMPDIR");
    path_ = absl::StrCat(parent ? parent : "/tmp", "/kiln-XXXXXX");
    CHECK(mkdtemp(path_.data()) != nullptr);
  }
  ~TemporaryRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Zero if the process is gone or a zombie.
pid_t ParentOf(pid_t pid) {
  const std::string stat = ReadFile(absl::StrCat("/proc/", pid, "/stat"));
  char state = 'Z';
  pid_t parent = 0;
  std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
  return state == 'Z' ? 0 : parent;
}

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::string NewFolder() {
  static const TemporaryRoot root;
  static std::atomic<int> count;
  const std::string path = absl::StrCat(root.path(), "/", ++count);
  std::filesystem::create_directory(path);
  return path;
}

std::string WriteFile(std::string_view name, std::string_view content) {
  const std::string path = absl::StrCat(NewFolder(), "/", name);
  CHECK(std::ofstream(path, std::ios::binary) << content << std::flush);
  return path;
}

std::string ReadFile(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(content).str();
}

bool Eventually(absl::FunctionRef<bool()> condition) {
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

bool IsRunning(pid_t pid) { return ParentOf(pid) != 0; }

std::vector<pid_t> ChildrenOf(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &pid) && ParentOf(pid) == parent) {
      children.push_back(pid);
    }
  }
  return children;
}

Process::Process(std::vector<std::string> argv, std::vector<std::string> environment) {
  environment.insert(environment.end(),
                     {"KILN_SERVER=", "KILN_CACHE_DIR=" + folder_ + "/cache",
                      "KILN_SIGNING_KEY_FILE=", "XDG_CONFIG_HOME=" + folder_ + "/config"});
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  // The first entry of a name is the one that counts, though a shell would take the last.
  std::set<std::string> names;
  std::erase_if(environment, [&](const std::string& entry) {
    return !names.insert(entry.substr(0, entry.find('='))).second;
  });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::string out = folder_ + "/out", err = folder_ + "/err";
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  CHECK_EQ(posix_spawn(&pid_, argv[0].c_str(), &actions, nullptr, Pointers(argv).data(),
                       Pointers(environment).data()),
           0)
      << argv[0];
  posix_spawn_file_actions_destroy(&actions);
}

Process::~Process() {
  // Clients ride out a server that dies, so a test could pass although a sanitizer stopped one.
  const std::string log = Stop(SIGKILL).err;
  if (const size_t report = log.find("Sanitizer: "); report != log.npos) {
    std::fputs(&log[log.rfind('\n', report) + 1], stderr);
    std::abort();
  }
}

Outcome Process::Wait() {
  if (exit_code_ < 0) {
    int status = 0;
    CHECK_EQ(waitpid(pid_, &status, 0), pid_);
    exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return {exit_code_, out(), err()};
}

Outcome Process::Stop(int signal) {
  if (exit_code_ < 0) kill(pid_, signal);
  return Wait();
}

Outcome RunKiln(std::vector<std::string> arguments, std::vector<std::string> environment) {
  arguments.insert(arguments.begin(), kKiln);
  return Process(std::move(arguments), std::move(environment)).Wait();
}

}  // namespace kiln::harness
