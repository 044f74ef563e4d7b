#ifndef KILN_SERVER_EXECUTOR_SHARED_MEMORY_H_
#define KILN_SERVER_EXECUTOR_SHARED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "process/channel.h"
#include "process/file_descriptor.h"

namespace kiln {

// Memory that the server and one executor process both map. It starts empty and zero, and takes
// pages only where it is touched.
class SharedMemory {
 public:
  // One call on each side of a channel, before any message.
  static absl::StatusOr<std::unique_ptr<SharedMemory>> CreateAndSend(Channel& channel);
  static absl::StatusOr<std::unique_ptr<SharedMemory>> Receive(Channel& channel);
  ~SharedMemory();

  // Makes at least `bytes` addressable in this process, which may change data().
  absl::Status Grow(int64_t bytes);
  // Gives a range's pages back to the system. It reads as zeros afterwards.
  void Discard(int64_t offset, int64_t bytes);

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  explicit SharedMemory(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_SHARED_MEMORY_H_
