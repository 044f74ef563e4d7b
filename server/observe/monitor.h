#ifndef KILN_SERVER_OBSERVE_MONITOR_H_
#define KILN_SERVER_OBSERVE_MONITOR_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "server/observe/history.h"
#include "server/observe/latency.h"
#include "server/observe/log.h"
#include "server/observe/request.h"

namespace kiln {
class Gate;
namespace v1 {
class Stats;
}

// Hears of every request that ends, and counts, times, logs and remembers it, in bounded memory.
// Thread-safe.
class Monitor {
 public:
  // With kOff there is no log, and requests get no id. The others add to what the one before logs.
  enum class Logging : uint8_t { kOff, kWarnings, kErrors, kAll };

  // The requests of one method.
  struct Method {
    static constexpr int kCodes = static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;
    std::array<int64_t, kCodes> by_code = {};
    prometheus::ClientMetric latency;
  };

  struct Latencies {
    // Compile calls that gave a program, by Work::Cache.
    std::array<Latency, Work::kCacheNames.size()> compile;
    // A request to launch on the executor: the time of one of its repeats.
    Latency launch;
  };

  struct Recent {
    // Newest first. Failures are kept apart too, so that a flood of hits does not push them out.
    std::deque<std::shared_ptr<const Request>> requests, failures;
    std::array<History, 3> histories = {History(absl::Minutes(5)), History(absl::Hours(1)),
                                        History(absl::Hours(24))};
  };

  explicit Monitor(Logging logging);

  // Records the calls that the gate refuses, and names the callers of the rest. Call it before the
  // server starts. The gate must last for as long as calls arrive.
  void Watch(Gate* gate);
  const Gate* gate() const { return gate_; }

  bool logs() const { return log_.has_value(); }

  // 16 hexadecimal digits, which count up from a random start.
  std::string NewRequestId();
  void Record(Request request);

  Latencies& latencies() { return latencies_; }
  std::map<std::string_view, Method> methods() const;
  Recent recent() const;
  // Sets the fields that are counted here.
  void AddTo(v1::Stats& stats) const;

  // Executor sessions that are open.
  std::atomic<int64_t>& sessions() { return sessions_; }

 private:
  struct MethodCounters {
    std::array<int64_t, Method::kCodes> by_code = {};
    Latency latency;
  };

  const Logging logging_;
  const Gate* gate_ = nullptr;
  std::optional<Log> log_;
  std::atomic<uint64_t> next_id_;
  std::atomic<int64_t> sessions_;
  Latencies latencies_;

  mutable absl::Mutex mutex_;
  std::map<std::string_view, MethodCounters> methods_ ABSL_GUARDED_BY(mutex_);
  Recent recent_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_MONITOR_H_
