// Builds the libraries of real kernel-info files, and checks them against the reference evaluator.

#include <algorithm>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/frontend/load.h"
#include "process/command_line.h"
#include "tests/harness/process.h"
#include "tests/mindspore/host.h"

namespace kiln::mindspore {
namespace {

// Files that do not read count too, and then fail.
bool IsStaticAndSmall(const std::string& text, int64_t max_bytes) {
  const Graph graph = DecodeGraph(text, GraphFormat::kKernelInfo).value_or(Graph());
  for (const Node& node : graph.nodes) {
    for (const Node& part : node.body ? std::span(node.body->nodes) : std::span(&node, 1)) {
      const Dim bytes = part.type.is_tensor() ? part.type.tensor.bytes() : 0;
      if (!bytes.is_constant() || bytes.constant() > max_bytes) return false;
    }
  }
  return true;
}

int Main(std::vector<std::string> arguments) {
  std::vector<std::string> folders;
  int sample = INT32_MAX;
  int64_t max_bytes = 1 << 20;
  CommandLine line("check_libraries", "Check MindSpore's libraries", std::move(arguments));
  line.Argument("FOLDER", &folders, "Where .info files are");
  line.Option("--sample", &sample, "How many to check");
  line.SizeOption("--max-bytes", &max_bytes, "Leave out kernels with a larger tensor");
  line.Parse();

  std::vector<std::string> all, files;
  for (const std::string& folder : folders) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.path().extension() == ".info") all.push_back(entry.path());
    }
  }
  std::ranges::sort(all);
  std::ranges::shuffle(all, std::mt19937(all.size()));
  const std::string folder = harness::NewFolder();
  for (const std::string& file : all) {
    if (files.size() == sample) break;
    const std::string text = harness::ReadFile(file);
    if (!IsStaticAndSmall(text, max_bytes)) continue;
    Request(folder, absl::StrCat("k", files.size()), text);
    files.push_back(file);
  }

  int failures = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string name = absl::StrCat("k", i);
    const bool built = std::filesystem::exists(absl::StrCat(folder, "/", name, ".json"));
    const harness::Outcome outcome = built ? harness::Outcome() : Build(folder, name);
    const absl::Status status =
        outcome.exit_code == 0 ? Check(folder, name) : absl::InternalError(outcome.err);
    failures += !status.ok();
    if (!status.ok()) absl::PrintF("%s: %s\n", files[i], status.message());
  }
  absl::PrintF("%d libraries checked, %d failed\n", files.size(), failures);
  return failures > 0 || files.empty();
}

}  // namespace
}  // namespace kiln::mindspore

int main(int argc, char** argv) { return kiln::mindspore::Main({argv + 1, argv + argc}); }
