// The files that the command carries within itself.

#ifndef KILN_CLIENT_MINDSPORE_EMBEDDED_FILES_H_
#define KILN_CLIENT_MINDSPORE_EMBEDDED_FILES_H_

#include <string_view>
#include <vector>

namespace kiln::mindspore {

struct EmbeddedFile {
  std::string_view path;
  std::string_view content;
};

std::string_view ShimLibrary();
// With their paths under a folder on PYTHONPATH.
std::vector<EmbeddedFile> PythonFiles();

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_EMBEDDED_FILES_H_
