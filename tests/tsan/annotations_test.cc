// The sanitizer must report what Abseil's locks leave unordered, and nothing that they order.

#include <atomic>
#include <functional>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

// Runs one after the other on two threads, in a way that orders nothing.
void InTurn(const std::function<void()>& first, const std::function<void()>& second) {
  std::atomic<bool> done = false;
  const std::jthread other([&] {
    while (!done.load(std::memory_order_relaxed)) std::this_thread::yield();
    second();
  });
  first();
  done.store(true, std::memory_order_relaxed);
}

class AnnotationsTest : public testing::Test {
 protected:
  template <typename Lock>
  std::function<void()> WriteUnder(absl::Mutex& mutex) {
    return [&] {
      const Lock lock(mutex);
      ++value_;
    };
  }

  absl::Mutex mutex_;
  int value_ = 0;
};

TEST_F(AnnotationsTest, WritesUnderDifferentLocksRace) {
  absl::Mutex other;
  EXPECT_DEATH(InTurn(WriteUnder<absl::MutexLock>(mutex_), WriteUnder<absl::MutexLock>(other)),
               "data race");
}

TEST_F(AnnotationsTest, WritesUnderAReadersLockRace) {
  const auto write = WriteUnder<absl::ReaderMutexLock>(mutex_);
  EXPECT_DEATH(InTurn(write, write), "data race");
}

TEST_F(AnnotationsTest, AWriterIsOrderedWithReadersAndWriters) {
  const auto write = WriteUnder<absl::MutexLock>(mutex_);
  InTurn(write, write);
  InTurn(write, WriteUnder<absl::ReaderMutexLock>(mutex_));
  InTurn(WriteUnder<absl::ReaderMutexLock>(mutex_), write);
  EXPECT_EQ(value_, 6);
}

TEST_F(AnnotationsTest, EveryWayOfWaitingOrders) {
  const auto written = [&] { return value_ > 0; };
  const auto write = WriteUnder<absl::MutexLock>(mutex_);
  {
    const std::jthread writer(write);
    const absl::MutexLock lock(mutex_, absl::Condition(&written));
    value_ = 0;
  }
  mutex_.lock();
  const std::jthread writer(write);
  mutex_.Await(absl::Condition(&written));
  value_ = 0;

  absl::CondVar changed;
  const std::jthread signaller([&] { write(), changed.Signal(); });
  while (!written()) changed.Wait(&mutex_);
  mutex_.unlock();

  absl::Notification done;
  const std::jthread notifier([&] { ++value_, done.Notify(); });
  done.WaitForNotification();
  EXPECT_EQ(value_, 2);
}

}  // namespace
}  // namespace kiln
