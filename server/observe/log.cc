#include "server/observe/log.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/log/globals.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"

namespace kiln {
namespace {

// A request, or a line that is ready.
using Entry = std::variant<std::shared_ptr<const Request>, std::string>;

constexpr size_t kMaxWaiting = 8192;
// The writer rests this long after a write, so that under load requests seldom have to wake it.
constexpr absl::Duration kRest = absl::Milliseconds(20);
constexpr absl::Duration kLastWriteTime = absl::Seconds(1);

bool WriteAll(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDERR_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

// Returns how many were lost. A pipe keeps a write of up to PIPE_BUF whole, whoever else has it.
int64_t WriteLines(const std::vector<Entry>& entries) {
  std::string lines;
  int64_t count = 0, lost = 0;
  const auto flush = [&] {
    if (!WriteAll(lines)) lost += count;
    lines.clear();
    count = 0;
  };
  for (const Entry& entry : entries) {
    const std::string line = entry.index() == 0 ? ToJson(*std::get<0>(entry)) : std::get<1>(entry);
    if (lines.size() + line.size() >= PIPE_BUF) flush();
    absl::StrAppend(&lines, line, "\n");
    ++count;
  }
  flush();
  return lost;
}

}  // namespace

class Log::Queue {
 public:
  void Push(Entry entry) {
    absl::MutexLock lock(mutex_);
    if (waiting_.size() == kMaxWaiting) {
      ++dropped_;
      return;
    }
    const bool is_message = entry.index() == 1;
    waiting_.push_back(std::move(entry));
    if (std::exchange(idle_, false) || is_message) wake_.Signal();
  }

  void WriteUntilClosed() {
    int64_t reported = 0;
    absl::MutexLock lock(mutex_);
    while (!closed_ || !waiting_.empty()) {
      if (waiting_.empty()) {
        idle_ = true;
        wake_.Wait(&mutex_);
        continue;
      }
      std::vector<Entry> batch = std::exchange(waiting_, {});
      if (const int64_t gap = dropped_ - std::exchange(reported, dropped_); gap > 0) {
        batch.emplace_back(
            MessageToJson(absl::Now(), "warning", absl::StrCat("the log dropped ", gap, " lines")));
      }
      mutex_.unlock();
      const int64_t lost = WriteLines(std::exchange(batch, {}));
      mutex_.lock();
      dropped_ += lost;
      if (!closed_) wake_.WaitWithTimeout(&mutex_, kRest);
    }
    finished_ = true;
  }

  // Whether the writer has finished.
  bool Close() {
    absl::MutexLock lock(mutex_);
    closed_ = true;
    wake_.Signal();
    return mutex_.AwaitWithTimeout(absl::Condition(&finished_), kLastWriteTime);
  }

  int64_t dropped() {
    absl::MutexLock lock(mutex_);
    return dropped_;
  }

 private:
  absl::Mutex mutex_;
  absl::CondVar wake_;
  std::vector<Entry> waiting_ ABSL_GUARDED_BY(mutex_);
  int64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
  bool idle_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
};

Log::Log() : queue_(std::make_shared<Queue>()), writer_(&Queue::WriteUntilClosed, queue_) {
  absl::AddLogSink(this);
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
}

Log::~Log() {
  absl::RemoveLogSink(this);
  if (queue_->Close()) {
    writer_.join();
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  } else {
    writer_.detach();
  }
}

void Log::Write(std::shared_ptr<const Request> request) { queue_->Push(std::move(request)); }

int64_t Log::dropped() const { return queue_->dropped(); }

void Log::Send(const absl::LogEntry& entry) {
  const absl::LogSeverity severity = entry.log_severity();
  if (severity != absl::LogSeverity::kWarning && severity != absl::LogSeverity::kError) return;
  queue_->Push(MessageToJson(entry.timestamp(),
                             absl::AsciiStrToLower(absl::LogSeverityName(severity)),
                             entry.text_message()));
}

}  // namespace kiln
