#ifndef KILN_COMPILER_FRONTEND_LOAD_H_
#define KILN_COMPILER_FRONTEND_LOAD_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/frontend/model.h"  // IWYU pragma: export
#include "compiler/ir/graph.h"

namespace kiln {

enum class GraphFormat : uint8_t { kBinaryProto, kTextProto, kJsonProto, kIrText, kKernelInfo };

// The formats in which frameworks export a graph with its weights.
enum class ModelFormat : uint8_t { kMindIr, kOnnx };

// Reads a graph file of any format, and lifts its large constants. A Custom node without a body
// gets that of the kernel-info file that its `info_path` names, relative to the graph's folder.
// Errors start with `path`.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& path);

// Reads a graph from memory, leaving its constants in place. It never opens a file, so it is safe
// for bytes from the network.
absl::StatusOr<Graph> DecodeGraph(std::string_view bytes, GraphFormat format);

// Reads an exported model from memory, and lifts its large constants. It never opens a file, so
// external weights are an error.
absl::StatusOr<Model> DecodeModel(std::string_view bytes, ModelFormat format);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_LOAD_H_
