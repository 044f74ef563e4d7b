#ifndef KILN_SERVER_FAIR_QUEUE_H_
#define KILN_SERVER_FAIR_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kiln {

// On whose behalf work is done: one request of a training job, which may have many ranks.
struct Flow {
  uint64_t job = 0;
  uint64_t request = 0;
};

// The server's own work is job 0.
inline Flow NewFlow(uint64_t job = 0) {
  static std::atomic<uint64_t> last;
  return {job, last.fetch_add(1, std::memory_order_relaxed)};
}

// A queue in which jobs take turns, and within a job its requests do, so that one with many items
// cannot starve one with few. Not thread-safe.
template <typename T>
class FairQueue {
 public:
  bool empty() const { return jobs_.empty(); }

  void Push(Flow flow, T item) { jobs_.Of(flow.job).Of(flow.request).push_back(std::move(item)); }

  // Requires !empty().
  T Pop() {
    return jobs_.TakeTurn([](Requests& requests) {
      return requests.TakeTurn([](std::deque<T>& items) {
        T item = std::move(items.front());
        items.pop_front();
        return item;
      });
    });
  }

 private:
  // Lines that are served in rotation. None is left empty.
  template <typename Line>
  class Rotation {
   public:
    bool empty() const { return turns_.empty(); }

    Line& Of(uint64_t owner) {
      const auto [line, is_new] = lines_.try_emplace(owner);
      if (is_new) turns_.push_back(owner);
      return line->second;
    }

    T TakeTurn(T (*take)(Line&)) {
      const auto line = lines_.find(turns_.front());
      turns_.pop_front();
      T item = take(line->second);
      if (line->second.empty()) {
        lines_.erase(line);
      } else {
        turns_.push_back(line->first);
      }
      return item;
    }

   private:
    std::deque<uint64_t> turns_;
    absl::flat_hash_map<uint64_t, Line> lines_;
  };
  using Requests = Rotation<std::deque<T>>;

  Rotation<Requests> jobs_;
};

}  // namespace kiln

#endif  // KILN_SERVER_FAIR_QUEUE_H_
