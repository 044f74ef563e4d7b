#ifndef KILN_TENSOR_TENSOR_CHUNKS_H_
#define KILN_TENSOR_TENSOR_CHUNKS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/cord.h"
#include "tensor/tensor.h"
#include "tensor/tensor_proto.h"

namespace kiln {

// Copies a chunk's data to its place in a tensor.
inline void CopyChunk(const absl::Cord& data, std::byte* place) {
  for (const std::string_view piece : data.Chunks()) {
    place = std::ranges::copy(std::as_bytes(std::span(piece)), place).out;
  }
}

// Cuts tensors into v1::TensorChunks, so that small ones share a message and large ones span many.
class ChunkWriter {
 public:
  static constexpr int64_t kMessageBytes = 1 << 20;

  // `add_chunk` returns a new chunk of the current message. `flush` sends that message, starts an
  // empty one and returns a status. The last message is left for the caller to send.
  template <typename AddChunk, typename Flush>
  absl::Status Write(int index, const Tensor& tensor, AddChunk add_chunk, Flush flush) {
    std::string_view rest = tensor.bytes();
    for (bool first = true; first || !rest.empty(); first = false) {
      if (room_ <= 0) {
        ABSL_RETURN_IF_ERROR(flush());
        room_ = kMessageBytes;
      }
      auto* chunk = add_chunk();
      chunk->set_index(index);
      if (first) ToProto(tensor.type(), chunk->mutable_type());
      const int64_t size = std::min<int64_t>(rest.size(), room_);
      chunk->set_data(InOneBlock(rest.substr(0, size)));
      rest.remove_prefix(size);
      room_ -= chunk->ByteSizeLong() + kFramingBytes;
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kFramingBytes = 4;

  // A copy, since gRPC may hold it for longer than the tensor lasts. Cord's own would be in pieces.
  static absl::Cord InOneBlock(std::string_view bytes) {
    auto copy = std::make_unique<std::string>(bytes);
    const std::string_view view = *copy;
    return absl::MakeCordFromExternal(view, [owner = std::move(copy)] {});
  }

  int64_t room_ = kMessageBytes;
};

}  // namespace kiln

#endif  // KILN_TENSOR_TENSOR_CHUNKS_H_
