#ifndef KILN_PROCESS_CHANNEL_H_
#define KILN_PROCESS_CHANNEL_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "process/file_descriptor.h"

namespace kiln {

// Whole messages over a stream socket between a parent and its child. One thread may send while
// another receives.
//
// A peer that has gone is an Unavailable error, never a signal. After any error, DeadlineExceeded
// included, a message may be half-way through, so the channel must not be used again.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  absl::Status Send(std::string_view message, absl::Time deadline = absl::InfiniteFuture());
  absl::StatusOr<std::string> Receive(absl::Time deadline = absl::InfiniteFuture());

  // Whether a message, or the peer's end, came before the deadline. Consumes nothing.
  bool WaitUntilReadable(absl::Time deadline) const;
  // Whether the peer ended or hung up before the deadline. Consumes nothing.
  bool WaitForHangUp(absl::Time deadline = absl::InfiniteFuture()) const;
  // Ends the conversation, and any call that is blocked on either side. Thread-safe.
  void HangUp();

  int fd() const { return socket_.get(); }

 private:
  bool WaitFor(int events, absl::Time deadline) const;
  absl::Status ReadExactly(char* data, size_t size, absl::Time deadline);

  FileDescriptor socket_;
};

}  // namespace kiln

#endif  // KILN_PROCESS_CHANNEL_H_
