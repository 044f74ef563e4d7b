#include "server/executor/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "absl/log/check.h"
#include "absl/status/status.h"

namespace kiln {
namespace {

// One byte on a socket, with a descriptor attached.
struct DescriptorMessage {
  char byte = 0;
  iovec part = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::CreateAndSend(Channel& channel) {
  FileDescriptor file(memfd_create("kiln-tensors", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const int fd = file.get();
  // If the executor could shrink the file, the server's next access would fault.
  if (!file.valid() || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    return absl::ErrnoToStatus(errno, "cannot create shared memory");
  }
  DescriptorMessage message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  if (TEMP_FAILURE_RETRY(sendmsg(channel.fd(), &message.header, MSG_NOSIGNAL)) != 1) {
    return absl::ErrnoToStatus(errno, "cannot share memory with the executor");
  }
  return std::unique_ptr<SharedMemory>(new SharedMemory(std::move(file)));
}

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Receive(Channel& channel) {
  DescriptorMessage message;
  if (TEMP_FAILURE_RETRY(recvmsg(channel.fd(), &message.header, MSG_CMSG_CLOEXEC)) != 1 ||
      CMSG_FIRSTHDR(&message.header) == nullptr) {
    return absl::UnavailableError("the server sent no shared memory");
  }
  int fd;
  std::memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof fd);
  return std::unique_ptr<SharedMemory>(new SharedMemory(FileDescriptor(fd)));
}

SharedMemory::~SharedMemory() {
  if (data_ != nullptr) munmap(data_, size_);
}

absl::Status SharedMemory::Grow(int64_t bytes) {
  if (bytes <= size_) return absl::OkStatus();
  constexpr uint64_t kMinBytes = 1 << 20;
  const int64_t size = std::bit_ceil(std::max<uint64_t>(bytes, kMinBytes));
  void* pages = MAP_FAILED;
  if (ftruncate(file_.get(), size) == 0) {
    pages = data_ ? mremap(data_, size_, size, MREMAP_MAYMOVE)
                  : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  }
  if (pages == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map memory for tensors");
  madvise(pages, size, MADV_HUGEPAGE);
  data_ = static_cast<std::byte*>(pages);
  size_ = size;
  return absl::OkStatus();
}

void SharedMemory::Discard(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  PCHECK(TEMP_FAILURE_RETRY(fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                      offset, bytes)) == 0);
}

}  // namespace kiln
