// A message is its size, as a 64-bit integer in the machine's byte order, and then its bytes.

#include "process/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "absl/status/status_macros.h"

namespace kiln {
namespace {

// Protobuf's limit. A larger size means that the peer's memory is damaged.
constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 31;

absl::Status PeerGone() { return absl::UnavailableError("the other process has gone"); }
absl::Status TimedOut() { return absl::DeadlineExceededError("the other process took too long"); }

}  // namespace

absl::Status Channel::Send(std::string_view message, absl::Time deadline) {
  if (message.size() > kMaxMessageBytes) {
    return absl::ResourceExhaustedError("a message between processes is limited to 2 GiB");
  }
  uint64_t size = message.size();
  iovec parts[] = {{&size, sizeof size}, {const_cast<char*>(message.data()), message.size()}};
  msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    ssize_t sent = sendmsg(fd(), &header, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0) {
      if (errno != EAGAIN) return PeerGone();
      if (!WaitFor(POLLOUT, deadline)) return TimedOut();
      continue;
    }
    for (iovec& part : parts) {
      const size_t done = std::min<size_t>(sent, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + done, part.iov_len - done};
      sent -= done;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Channel::Receive(absl::Time deadline) {
  uint64_t size = 0;
  ABSL_RETURN_IF_ERROR(ReadExactly(reinterpret_cast<char*>(&size), sizeof size, deadline));
  if (size > kMaxMessageBytes) return absl::UnavailableError("the other process sent garbage");
  std::string message(size, '\0');
  ABSL_RETURN_IF_ERROR(ReadExactly(message.data(), size, deadline));
  return message;
}

bool Channel::WaitUntilReadable(absl::Time deadline) const { return WaitFor(POLLIN, deadline); }

bool Channel::WaitForHangUp(absl::Time deadline) const { return WaitFor(POLLRDHUP, deadline); }

void Channel::HangUp() { shutdown(fd(), SHUT_RDWR); }

bool Channel::WaitFor(int events, absl::Time deadline) const {
  pollfd request = {.fd = fd(), .events = static_cast<int16_t>(events)};
  while (true) {
    const timespec left = absl::ToTimespec(std::max(deadline - absl::Now(), absl::ZeroDuration()));
    const int ready =
        ppoll(&request, 1, deadline == absl::InfiniteFuture() ? nullptr : &left, nullptr);
    if (ready >= 0 || errno != EINTR) return ready != 0;
  }
}

absl::Status Channel::ReadExactly(char* data, size_t size, absl::Time deadline) {
  while (size > 0) {
    const ssize_t received = recv(fd(), data, size, MSG_DONTWAIT);
    if (received > 0) {
      data += received;
      size -= received;
    } else if (received == 0 || errno != EAGAIN) {
      return PeerGone();
    } else if (!WaitUntilReadable(deadline)) {
      return TimedOut();
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln
