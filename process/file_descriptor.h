#ifndef KILN_PROCESS_FILE_DESCRIPTOR_H_
#define KILN_PROCESS_FILE_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace kiln {

// Owns a file descriptor, or none if it is negative.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (valid()) close(fd_);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace kiln

#endif  // KILN_PROCESS_FILE_DESCRIPTOR_H_
