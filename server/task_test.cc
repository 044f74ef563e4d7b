#include "server/task.h"

#include <atomic>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "gtest/gtest.h"
#include "server/fair_queue.h"
#include "server/flights.h"

namespace kiln {
namespace {

Task<int> PlusOne(Task<int> input, std::atomic<int>* ended) {
  absl::Cleanup count = [&] { ++*ended; };
  co_return co_await input + 1;
}

TEST(TaskTest, WorkStopsOnlyWhenItsLastWaiterHasGone) {
  std::atomic<int> ended = 0;
  Flights<int> flights;
  auto first = flights.Join(Key(), PlusOne(Task<int>::Unresolved(), &ended));
  auto second = flights.Join(Key(), PlusOne(Task<int>::Unresolved(), &ended));
  EXPECT_FALSE(first.joined);
  EXPECT_TRUE(second.joined);
  first = {};
  EXPECT_EQ(ended, 0);
  second = {};
  EXPECT_EQ(ended, 1);
  EXPECT_FALSE(flights.Join(Key(), PlusOne(Task<int>::Unresolved(), &ended)).joined);
}

TEST(TaskTest, AnEndedFlightIsNotJoined) {
  std::atomic<int> ended = 0;
  Flights<int> flights;
  const auto input = Task<int>::Unresolved();
  const auto flight = flights.Join(Key(), PlusOne(input, &ended));
  EXPECT_EQ(flight.task.result(), nullptr);
  input.Resolve(1);
  EXPECT_EQ(flight.task.Wait(), 2);
  EXPECT_FALSE(flights.Join(Key(), PlusOne(input, &ended)).joined);
}

TEST(TaskTest, AwaitingResolvingAndDroppingMayRace) {
  constexpr int kRounds = 2000;
  std::atomic<int> ended = 0;
  for (int round = 0; round < kRounds; ++round) {
    const auto input = Task<int>::Unresolved();
    std::jthread resolver([&] { input.Resolve(round); });
    PlusOne(input, &ended).Start();
    ASSERT_EQ(PlusOne(PlusOne(input, &ended), &ended).Wait(), round + 2);
  }
  EXPECT_EQ(ended, 3 * kRounds);
}

TEST(FairQueueTest, JobsTakeTurnsAndSoDoTheirRequests) {
  FairQueue<char> queue;
  for (const char item : {'a', 'b', 'c'}) queue.Push({1, 1}, item);
  queue.Push({1, 2}, 'p');
  queue.Push({1, 3}, 'q');
  for (const char item : {'X', 'Y'}) queue.Push({2, 4}, item);
  std::string order;
  while (!queue.empty()) order += queue.Pop();
  EXPECT_EQ(order, "aXpYqbc");
}

}  // namespace
}  // namespace kiln
