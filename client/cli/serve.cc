// `kiln serve` becomes kiln-server, which reads the options: the command links nothing of a server.

#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "process/child_process.h"

namespace kiln {

absl::Status ServeCommand(CommandLine& line) {
  std::string program = SiblingProgram("kiln-server");
  std::vector<std::string> arguments = line.arguments();
  std::vector<char*> argv = {program.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execv(program.c_str(), argv.data());
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot start ", program));
}

}  // namespace kiln
