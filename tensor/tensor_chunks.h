#ifndef KILN_TENSOR_TENSOR_CHUNKS_H_
#define KILN_TENSOR_TENSOR_CHUNKS_H_

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "tensor/tensor.h"
#include "tensor/tensor_proto.h"

namespace kiln {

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
      chunk->set_data(rest.substr(0, size));
      rest.remove_prefix(size);
      room_ -= chunk->ByteSizeLong() + kFramingBytes;
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kFramingBytes = 4;

  int64_t room_ = kMessageBytes;
};

}  // namespace kiln

#endif  // KILN_TENSOR_TENSOR_CHUNKS_H_
