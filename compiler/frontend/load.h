#ifndef KILN_COMPILER_FRONTEND_LOAD_H_
#define KILN_COMPILER_FRONTEND_LOAD_H_

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "tensor/tensor.h"

namespace kiln {

inline constexpr int64_t kMaxGraphBytes = int64_t{256} << 20;
// Larger constants stay with the client, as weights do.
inline constexpr int64_t kMaxInlineConstantBytes = 256;

enum class GraphFormat : uint8_t { kBinaryProto, kTextProto, kJsonProto, kIrText, kKernelInfo };

struct Model {
  Graph graph;
  // The values of the graph's last weights.size() inputs: the file's parameters and large
  // constants.
  std::vector<Tensor> weights;

  // How many inputs the caller supplies.
  int user_input_count() const { return graph.input_count - static_cast<int>(weights.size()); }
};

// Reads a graph file of any format, and lifts its large constants. A Custom node without a body
// gets that of the kernel-info file that its `info_path` names, relative to the graph's folder.
// Errors start with `path`.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& path);

// Reads a graph from memory, leaving its constants in place. It never opens a file, so it is safe
// for bytes from the network.
absl::StatusOr<Graph> DecodeGraph(std::string_view bytes, GraphFormat format);

// Turns constants above kMaxInlineConstantBytes into trailing inputs.
absl::StatusOr<Model> LiftConstants(Graph graph);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_LOAD_H_
