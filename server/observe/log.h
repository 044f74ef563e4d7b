#ifndef KILN_SERVER_OBSERVE_LOG_H_
#define KILN_SERVER_OBSERVE_LOG_H_

#include <cstdint>
#include <memory>
#include <thread>

#include "absl/log/log_sink.h"
#include "server/observe/request.h"

namespace kiln {

// The server's log, as lines of JSON on standard error. A thread of its own formats and writes
// them, and when the reader falls behind, lines are dropped and counted, so that no RPC waits for
// it.
//
// While it exists, the process's LOG(WARNING) and LOG(ERROR) come here too: written directly, they
// would block on a pipe that requests have filled. Thread-safe.
class Log final : private absl::LogSink {
 public:
  Log();
  // Writes what is waiting, unless that takes more than a second.
  ~Log() override;

  void Write(std::shared_ptr<const Request> request);

  int64_t dropped() const;

 private:
  class Queue;

  void Send(const absl::LogEntry& entry) override;

  // Shared with the thread, which is left behind if it is stuck in a write.
  const std::shared_ptr<Queue> queue_;
  std::thread writer_;
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_LOG_H_
