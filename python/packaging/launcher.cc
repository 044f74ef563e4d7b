// The `kiln` that a wheel installs on the path. It becomes the real command, which is inside the
// package, with its libraries. A wheel cannot know the way from one to the other, and a script
// would start Python, or a shell that drops unusual variables. It needs nothing but libc.

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

namespace {

// Where installers put packages, seen from where they put commands. The last is pip's --target.
constexpr char kCommands[] = "../{lib*/python3*/*-packages/,}kiln/bin/kiln";

// Several Pythons may share a prefix. The last of them to install Kiln also wrote this program.
char* Newest(const glob_t& found) {
  char* newest = nullptr;
  time_t latest = 0;
  for (size_t i = 0; i < found.gl_pathc; ++i) {
    struct stat file;
    if (stat(found.gl_pathv[i], &file) != 0 || file.st_ctime < latest) continue;
    newest = found.gl_pathv[i];
    latest = file.st_ctime;
  }
  return newest;
}

}  // namespace

int main(int argc, char** argv) {
  char self[PATH_MAX] = {};
  if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
    std::perror("kiln: /proc/self/exe");
    return 1;
  }
  char pattern[2 * sizeof self + sizeof kCommands];
  char* end = pattern;
  for (const char *c = self, *last = std::strrchr(self, '/'); c <= last; ++c) {
    if (std::strchr("\\*?[]{},", *c) != nullptr) *end++ = '\\';
    *end++ = *c;
  }
  std::memcpy(end, kCommands, sizeof kCommands);

  glob_t found = {};
  char* command = glob(pattern, GLOB_BRACE, nullptr, &found) == 0 ? Newest(found) : nullptr;
  if (command == nullptr) {
    std::fprintf(stderr, "kiln: the Python package of %s is gone; install it again\n", self);
    return 1;
  }
  argv[0] = command;
  execv(command, argv);
  std::perror(command);
  return 1;
}
