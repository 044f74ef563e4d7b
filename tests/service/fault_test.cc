// What goes wrong around a server. A test holds a compile in mid-air by stopping the workers.

#include <signal.h>

#include <future>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "proto/compiler.pb.h"
#include "tests/harness/test_server.h"
#include "tests/service/fails_with.h"
#include "tests/service/requests.h"

namespace kiln::harness {
namespace {

using ::absl_testing::IsOk;
using ::testing::HasSubstr;

TEST(FaultTest, AStampedeCompilesEachKernelOnceWhileHitsAreServed) {
  TestServer server({"--workers=2"});
  ASSERT_THAT(Compile(server, 1, 9), IsOk());
  server.SignalChildren(SIGSTOP);
  // Three different graphs, whose kernels overlap.
  std::vector<std::future<Result>> ranks;
  for (int rank = 0; rank < 24; ++rank) ranks.push_back(CompileLater(server, 4 + rank % 3));
  EXPECT_TRUE(Reaches(server, &v1::Stats::queued_graphs, 3));
  EXPECT_EQ(Count(Compile(server, 1, 9), CacheOutcome::kHit), 1);
  server.SignalChildren(SIGCONT);

  int misses = 0, joins = 0;
  for (auto& rank : ranks) {
    const Result result = rank.get();
    misses += Count(result, CacheOutcome::kMiss);
    joins += Count(result, CacheOutcome::kJoined);
  }
  EXPECT_EQ(misses, 6);
  EXPECT_GT(joins, 0);
  EXPECT_EQ(StatsOf(server).compiles(), 1 + 6);
}

TEST(FaultTest, AKilledWorkerCostsNoRequest) {
  TestServer server;
  server.SignalChildren(SIGSTOP);
  auto request = CompileLater(server, 2);
  EXPECT_TRUE(Reaches(server, &v1::Stats::busy_workers, 1));
  server.SignalChildren(SIGKILL);
  EXPECT_EQ(Count(request.get(), CacheOutcome::kMiss), 2);
  EXPECT_EQ(StatsOf(server).worker_restarts(), 1);

  // An idle one is replaced unprompted.
  server.SignalChildren(SIGKILL);
  EXPECT_TRUE(Reaches(server, &v1::Stats::worker_restarts, 2));
  EXPECT_TRUE(Reaches(server, &v1::Stats::workers, 1));
}

TEST(FaultTest, AHungWorkerCostsOneRequestAndIsNotRemembered) {
  TestServer server({"--compile-timeout=1s"});
  const pid_t hung = ChildrenOf(server.process().pid()).at(0);
  kill(hung, SIGSTOP);
  EXPECT_THAT(Compile(server, 1),
              FailsWith(absl::StatusCode::kDeadlineExceeded, HasSubstr("--compile-timeout=1s")));
  EXPECT_FALSE(IsRunning(hung));
  EXPECT_THAT(Compile(server, 1), IsOk());
}

TEST(FaultTest, AWorkerThatGrowsIsReplaced) {
  TestServer server({"--max-worker-memory=1MiB"});
  EXPECT_THAT(Compile(server, 2), IsOk());
  EXPECT_TRUE(Reaches(server, &v1::Stats::worker_restarts, 3));
}

TEST(FaultTest, OneCallersDeadlineDoesNotFailAnother) {
  TestServer server;
  server.SignalChildren(SIGSTOP);
  auto impatient = CompileLater(server, 1, 0, {.timeout = absl::Seconds(1)});
  EXPECT_TRUE(Reaches(server, &v1::Stats::busy_workers, 1));
  auto patient = CompileLater(server, 1);
  EXPECT_THAT(impatient.get(), FailsWith(absl::StatusCode::kDeadlineExceeded, testing::_));
  server.SignalChildren(SIGCONT);
  EXPECT_EQ(Count(patient.get(), CacheOutcome::kJoined), 1);
  EXPECT_EQ(StatsOf(server).compiles(), 1);
}

TEST(FaultTest, WorkThatNobodyAwaitsStops) {
  TestServer server;
  server.SignalChildren(SIGSTOP);
  EXPECT_THAT(Compile(server, 1, 0, {.timeout = absl::Milliseconds(500)}),
              FailsWith(absl::StatusCode::kDeadlineExceeded, testing::_));
  EXPECT_TRUE(Reaches(server, &v1::Stats::worker_restarts, 1));
  EXPECT_TRUE(Reaches(server, &v1::Stats::queued_graphs, 0));
  EXPECT_EQ(StatsOf(server).plans(), 0);
}

TEST(FaultTest, AFullQueuePushesBackButNotForOneGraphsKernels) {
  TestServer server({"--max-queue=1"});
  server.SignalChildren(SIGSTOP);
  auto large = CompileLater(server, 40);
  EXPECT_TRUE(Reaches(server, &v1::Stats::queued_graphs, 1));
  EXPECT_THAT(Compile(server, 1, 1, {.timeout = absl::Seconds(1)}),
              FailsWith(absl::StatusCode::kDeadlineExceeded, HasSubstr("--max-queue=1")));
  const int64_t refused = StatsOf(server).refused();
  auto patient = CompileLater(server, 1, 1);
  EXPECT_TRUE(Eventually([&] { return StatsOf(server).refused() > refused + 1; }));
  server.SignalChildren(SIGCONT);
  EXPECT_EQ(Count(large.get(), CacheOutcome::kMiss), 40);
  EXPECT_THAT(patient.get(), IsOk());
}

TEST(FaultTest, NoWorkerOutlivesItsServer) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    TestServer server({"--workers=2"});
    const std::vector<pid_t> workers = ChildrenOf(server.process().pid());
    ASSERT_GE(workers.size(), 2);
    EXPECT_EQ(server.process().Stop(signal).exit_code, signal == SIGTERM ? 0 : 128 + SIGKILL);
    EXPECT_TRUE(Eventually([&] { return std::ranges::none_of(workers, IsRunning); }));
  }
}

TEST(FaultTest, SigtermLetsACompileFinishAndStoresIt) {
  const std::string cache = NewCacheFlag();
  TestServer server({cache});
  server.SignalChildren(SIGSTOP);
  auto request = CompileLater(server, 3);
  EXPECT_TRUE(Reaches(server, &v1::Stats::busy_workers, 1));
  kill(server.process().pid(), SIGTERM);
  server.SignalChildren(SIGCONT);
  EXPECT_THAT(request.get(), IsOk());
  EXPECT_EQ(server.process().Wait().exit_code, 0);

  TestServer restarted({cache});
  EXPECT_EQ(Count(Compile(restarted, 3), CacheOutcome::kHit), 3);
  EXPECT_EQ(StatsOf(restarted).plans(), 0);
}

TEST(FaultTest, AProgramOutlivesItsKernels) {
  // Room for the program, which is stored last, but not for all its kernels beside it.
  TestServer server({"--cache-size=0", "--memory-cache-size=48KiB"});
  const Result first = Compile(server, 30, 0, {.parts = {.code = true}});
  const Result second = Compile(server, 30, 0, {.parts = {.code = true}});
  EXPECT_GT(Count(second, CacheOutcome::kMiss), 0);
  EXPECT_EQ(StatsOf(server).program_hits(), 1);
  EXPECT_EQ(StatsOf(server).plans(), 1);
  for (int i = 0; i < 30; ++i)
    EXPECT_EQ(first->kernels[i].code->code(), second->kernels[i].code->code());
}

TEST(FaultTest, AnyNumberOfWorkersGivesTheSameBytes) {
  const auto bytes = [](std::string workers) {
    TestServer server({workers});
    return BytesOf(Compile(server, 12, 0, {.parts = {.code = true}}));
  };
  EXPECT_TRUE(bytes("--workers=1") == bytes("--workers=16"));
}

TEST(FaultTest, TwoBuildsShareAFolderButNoResults) {
  const std::string cache = NewCacheFlag();
  TestServer server({cache});
  EXPECT_EQ(Count(Compile(server, 2), CacheOutcome::kMiss), 2);
  EXPECT_TRUE(Eventually([&] { return StatsOf(server).tiers(1).entries() == 3; }));
  TestServer upgraded({cache}, OtherBuildThan(server));
  EXPECT_EQ(Count(Compile(upgraded, 2), CacheOutcome::kMiss), 2);
  TestServer twin({cache});
  EXPECT_EQ(Count(Compile(twin, 2), CacheOutcome::kHit), 2);
}

}  // namespace
}  // namespace kiln::harness
