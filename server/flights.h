#ifndef KILN_SERVER_FLIGHTS_H_
#define KILN_SERVER_FLIGHTS_H_

#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/cache/key.h"
#include "server/task.h"

namespace kiln {

// The tasks under way, so that all who want the same thing share one. A task that has ended or been
// dropped is forgotten, and with it any failure. Thread-safe.
template <typename T>
class Flights {
 public:
  struct Flight {
    Task<T> task;
    // Whether it was under way already.
    bool joined = false;
  };

  // Joins the task under `key`, or else starts `work` as that task.
  Flight Join(const Key& key, Task<T> work) {
    Task<T> task;
    {
      absl::MutexLock lock(mutex_);
      Entry& entry = entries_[key];
      task = entry.task.Lock();
      if (task) return {std::move(task), true};
      task = Fly(key, ++last_serial_, std::move(work));
      entry = {typename Task<T>::Weak(task), last_serial_};
    }
    task.Start();
    return {std::move(task), false};
  }

 private:
  struct Entry {
    Task<T>::Weak task;
    // A task that is being dropped may already have a successor.
    int64_t serial = 0;
  };

  Task<T> Fly(Key key, int64_t serial, Task<T> work) {
    absl::Cleanup forget = [&] {
      absl::MutexLock lock(mutex_);
      const auto entry = entries_.find(key);
      if (entry != entries_.end() && entry->second.serial == serial) entries_.erase(entry);
    };
    co_return co_await work;
  }

  absl::Mutex mutex_;
  absl::flat_hash_map<Key, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  int64_t last_serial_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_FLIGHTS_H_
