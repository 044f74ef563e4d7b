#ifndef KILN_CLIENT_IN_ORDER_H_
#define KILN_CLIENT_IN_ORDER_H_

#include <algorithm>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace kiln {

// Calls produce(0) ... produce(count - 1) on up to `threads` threads, and passes the results to
// `consume` one at a time and in order. Results that wait for a slow one are held, so keep them
// small.
template <typename T>
void MapInOrder(int count, int threads, absl::FunctionRef<T(int)> produce,
                absl::FunctionRef<void(T)> consume) {
  absl::Mutex mutex;
  int started = 0, consumed = 0;
  std::map<int, T> early;
  const auto work = [&] {
    absl::MutexLock lock(mutex);
    while (started < count) {
      const int index = started++;
      mutex.unlock();
      T result = produce(index);
      mutex.lock();
      early.emplace(index, std::move(result));
      for (; !early.empty() && early.begin()->first == consumed; ++consumed) {
        consume(std::move(early.extract(consumed).mapped()));
      }
    }
  };
  std::vector<std::jthread> helpers;
  for (int i = 1; i < std::min(count, threads); ++i) helpers.emplace_back(work);
  work();
}

}  // namespace kiln

#endif  // KILN_CLIENT_IN_ORDER_H_
