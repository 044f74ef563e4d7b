#ifndef KILN_CLIENT_OUTPUT_FOLDER_H_
#define KILN_CLIENT_OUTPUT_FOLDER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "compiler/tbe/registry.h"

namespace kiln {

// What `kiln compile --out` fills; docs/kernel-info.md has the layout. Each file appears whole or
// not at all. Only a graph compiled earlier from the same source is ever replaced: where other
// content has its name, a file gets another. So threads and processes may share a folder.
class OutputFolder {
 public:
  struct Options {
    std::string path;
    // $RANK_ID. If it is not empty, kernels go under rank_<id>.
    std::string rank_id;
    // MindSpore's op registry. With it, unfused ops on an Ascend target get TBE jobs.
    std::string op_registry;
  };

  static absl::StatusOr<OutputFolder> Open(const Options& options);

  // Asks for the parts of a program that Write needs.
  static void RequestParts(CompileOptions& options);

  // Writes the kernels, with any sources that were fetched, and then the rewritten graph, named
  // after `source`. Returns its path. Each kernel that is written takes the name of its file.
  absl::StatusOr<std::filesystem::path> Write(CompiledProgram& compiled,
                                              const std::filesystem::path& source) const;

 private:
  absl::Status WriteKernels(CompiledProgram& compiled, Graph& graph) const;
  absl::Status WriteJobs(const Graph& graph, Target target) const;

  std::filesystem::path root_;
  // Relative to the root.
  std::filesystem::path rank_folder_;
  std::optional<tbe::Registry> registry_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_OUTPUT_FOLDER_H_
