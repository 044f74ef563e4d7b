#ifndef KILN_COMPILER_FRONTEND_MODEL_FILE_H_
#define KILN_COMPILER_FRONTEND_MODEL_FILE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/byte_source.h"
#include "tensor/tensor.h"

namespace google::protobuf {
class Message;
}

namespace kiln {

// Where a format keeps its weights, as field numbers. MindIR descends from ONNX, and both have
// the graph in field 7 of the model, and the nodes in field 1 of the graph.
struct WeightFields {
  // The graph's list of weights.
  int list;
  // The fields of a weight that hold its elements just as memory does.
  std::vector<int> data;
};

// An ONNX or MindIR model and the files of weights beside it. Weights go from the file straight
// into tensors, so they are held once and do not count towards kMaxGraphBytes. No more memory is
// allocated for them than the files hold.
class ModelFile {
 public:
  static absl::StatusOr<ModelFile> Open(const std::filesystem::path& path);
  // A model with no folder, and so no external weights. `bytes` must outlive it.
  explicit ModelFile(std::string_view bytes) : source_(bytes) {}

  // Parses the model without its weights' data, and returns where that is: one entry for each
  // weight of the graph, empty if it has none of `fields.data`.
  absl::StatusOr<std::vector<std::optional<Extent>>> Parse(const WeightFields& fields,
                                                           google::protobuf::Message& model) const;

  // Errors of these two do not name the weight.
  absl::StatusOr<Tensor> ReadWeight(TensorType type, Extent extent) const;
  // `location` must name a regular file in or below the model's folder. Where the model is a
  // symbolic link, as in the Hugging Face cache, it may also be a link to a file beside the
  // model's target. Weights that name the same bytes share their memory.
  absl::StatusOr<Tensor> ReadExternalWeight(TensorType type, std::string_view location,
                                            int64_t offset, std::optional<int64_t> size);

 private:
  struct ExternalFile {
    int64_t bytes_read = 0;
    std::map<std::pair<int64_t, int64_t>, Tensor> by_extent;
  };

  ModelFile(ByteSource source, std::filesystem::path path)
      : source_(std::move(source)), path_(std::move(path)) {}

  absl::StatusOr<Tensor> ReadExternal(TensorType type, std::string_view location, Extent extent);

  ByteSource source_;
  std::filesystem::path path_;
  std::map<std::pair<uint64_t, uint64_t>, ExternalFile> external_files_;
};

// A tensor from bytes that are already in memory. They must be exactly as many as `type` needs.
absl::StatusOr<Tensor> TensorFromBytes(TensorType type, std::string_view bytes);

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_MODEL_FILE_H_
