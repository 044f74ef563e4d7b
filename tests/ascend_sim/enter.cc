// Becomes the command in its arguments, inside the stand-in's environment.

#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "tests/ascend_sim/environment.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  std::fputs("This is a simulation: a stand-in CANN runs Ascend code on the host, not on an NPU.\n",
             stderr);
  kiln::ascend_sim::EnterEnvironment();
  execvp(argv[1], argv + 1);
  const int exit_code = errno == ENOENT ? 127 : 126;
  std::perror(argv[1]);
  return exit_code;
}
