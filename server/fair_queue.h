#ifndef KILN_SERVER_FAIR_QUEUE_H_
#define KILN_SERVER_FAIR_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kiln {

// On whose behalf work is done.
using Flow = uint64_t;

inline Flow NewFlow() {
  static std::atomic<Flow> last;
  return last.fetch_add(1, std::memory_order_relaxed);
}

// A queue whose flows take turns, so that one with many items cannot starve one with few. Not
// thread-safe.
template <typename T>
class FairQueue {
 public:
  bool empty() const { return turns_.empty(); }

  void Push(Flow flow, T item) {
    std::deque<T>& items = items_[flow];
    if (items.empty()) turns_.push_back(flow);
    items.push_back(std::move(item));
  }

  // Requires !empty().
  T Pop() {
    const Flow flow = turns_.front();
    turns_.pop_front();
    std::deque<T>& items = items_[flow];
    T item = std::move(items.front());
    items.pop_front();
    if (items.empty()) {
      items_.erase(flow);
    } else {
      turns_.push_back(flow);
    }
    return item;
  }

 private:
  std::deque<Flow> turns_;
  absl::flat_hash_map<Flow, std::deque<T>> items_;
};

}  // namespace kiln

#endif  // KILN_SERVER_FAIR_QUEUE_H_
