// Replicas around a real Valkey. README.md beside this file maps each kind of fault to its test.

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <thread>

#include "absl/status/status_matchers.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/session.h"
#include "gmock/gmock.h"
#include "nlohmann/json.hpp"
#include "process/file_descriptor.h"
#include "tests/harness/certificates.h"
#include "tests/harness/test_valkey.h"
#include "tests/service/requests.h"

namespace kiln::harness {
namespace {

using ::absl_testing::IsOk;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;
using enum CacheOutcome;

const CompileOptions kWithCode = {.parts = {.code = true}};

bool Says(TestServer& server, std::string_view words) {
  return Eventually([&] { return absl::StrContains(server.process().err(), words); });
}

class SharedTest : public testing::Test {
 protected:
  TestServer& NewReplica(const std::vector<std::string>& flags = {}, std::string kiln = kKiln) {
    return replicas_.emplace_back(valkey_.ReplicaFlags(flags), std::move(kiln));
  }

  std::vector<std::string> Names(std::string_view kind, std::string_view key = "*") {
    return valkey_.Command({"KEYS", absl::StrCat("kiln:*:", kind, ":", key)});
  }

  // Leaves the store with a program but not its kernels, so that a replica whose workers are
  // stopped gets as far as their leases.
  std::string StoreOnlyThePlan(int kernels) {
    TestServer seed(valkey_.ReplicaFlags());
    const Result program = Compile(seed, kernels, 0, kWithCode);
    seed.process().Stop(SIGTERM);
    for (const CompiledKernel& kernel : program->kernels) {
      valkey_.Command({"DEL", Names("entry", kernel.key).at(0)});
    }
    return BytesOf(program);
  }

  std::future<Result> HoldLeases(TestServer& holder, int kernels,
                                 CompileOptions options = kWithCode) {
    holder.SignalChildren(SIGSTOP);
    auto request = CompileLater(holder, kernels, 0, options);
    EXPECT_TRUE(Eventually([&] { return Names("lease").size() == kernels; }));
    return request;
  }

  std::future<Result> WaitForLeases(TestServer& waiter, int kernels) {
    auto request = CompileLater(waiter, kernels, 0, kWithCode);
    EXPECT_TRUE(Eventually([&] { return SharedOf(waiter).waiting() == kernels; }));
    return request;
  }

  TestValkey valkey_;
  std::deque<TestServer> replicas_;
};

TEST_F(SharedTest, AnotherReplicaFindsDigestsKernelsAndPrograms) {
  TestServer& first = NewReplica();
  // Too large a graph to be sent along with its digest.
  const Result made = Compile(first, 20, 0, kWithCode);
  EXPECT_EQ(Count(made, kMiss), 20);

  TestServer& second = NewReplica();
  const Result found = Compile(second, 20, 0, kWithCode);
  EXPECT_EQ(Count(found, kHit), 20);
  EXPECT_TRUE(BytesOf(found) == BytesOf(made));
  EXPECT_EQ(StatsOf(second).plans(), 0);
  EXPECT_EQ(SharedOf(second).hits(), 21);
  EXPECT_EQ(Count(Compile(second, 21), kMiss), 1);

  TestServer& third = NewReplica();
  EXPECT_THAT(third.client().GetKernels({made->kernels[3].key}, {.code = true}), IsOk());
  EXPECT_THAT(Session::Open(third.client().connection(), *made), IsOk());
  EXPECT_EQ(StatsOf(third).compiles(), 0);
  for (const std::string& name : valkey_.Command({"KEYS", "*"})) {
    EXPECT_NE(valkey_.Command({"PTTL", name}).at(0), "-1") << name;
  }
}

TEST_F(SharedTest, RoundTripsDoNotGrowWithKernels) {
  // Those of one request, less the heartbeats, which go by the clock.
  const auto round_trips = [](TestServer& server) {
    const v1::Stats before = StatsOf(server);
    EXPECT_THAT(Compile(server, 150), IsOk());
    const v1::Stats after = StatsOf(server);
    return after.tiers(2).round_trips() - before.tiers(2).round_trips() -
           2 * (after.uptime_seconds() - before.uptime_seconds());
  };
  EXPECT_LT(round_trips(NewReplica()), 20);
  EXPECT_LT(round_trips(NewReplica()), 5);
}

TEST_F(SharedTest, WaitersJoinWithoutAWorkerWhileQueuedLeasesAreRenewed) {
  const std::string bytes = StoreOnlyThePlan(3);
  TestServer &holder = NewReplica(), &waiter = NewReplica();
  // Two of its three kernels wait in its queue.
  auto held = HoldLeases(holder, 3);
  auto waiting = WaitForLeases(waiter, 3);
  EXPECT_EQ(Count(Compile(waiter, 1, 7), kMiss), 1);
  EXPECT_EQ(waiting.wait_for(std::chrono::seconds(4)), std::future_status::timeout);

  holder.SignalChildren(SIGCONT);
  EXPECT_EQ(Count(held.get(), kMiss), 3);
  const Result joined = waiting.get();
  EXPECT_EQ(Count(joined, kJoined), 3);
  EXPECT_TRUE(BytesOf(joined) == bytes);
  EXPECT_EQ(StatsOf(waiter).compiles(), 1);
}

TEST_F(SharedTest, ReplicasDivideALargeModel) {
  StoreOnlyThePlan(30);
  TestServer &stuck = NewReplica(), &helper = NewReplica();
  stuck.SignalChildren(SIGSTOP);
  auto first = CompileLater(stuck, 30);
  EXPECT_TRUE(Eventually([&] { return SharedOf(stuck).leases() == 8; }));
  auto second = CompileLater(helper, 30);
  EXPECT_TRUE(Reaches(helper, &v1::Stats::compiles, 22));
  stuck.SignalChildren(SIGCONT);
  EXPECT_EQ(Count(first.get(), kMiss), 8);
  EXPECT_EQ(Count(second.get(), kMiss), 22);
}

TEST_F(SharedTest, ALeaseEndsWithTheLastRequestThatWantsIt) {
  StoreOnlyThePlan(2);
  TestServer& holder = NewReplica();
  holder.SignalChildren(SIGSTOP);
  EXPECT_THAT(Compile(holder, 2, 0, {.timeout = absl::Milliseconds(300)}), Not(IsOk()));
  EXPECT_TRUE(Eventually([&] { return SharedOf(holder).leases() == 0 && Names("lease").empty(); }));
  EXPECT_EQ(Count(Compile(NewReplica(), 2), kMiss), 2);
}

TEST_F(SharedTest, AKilledHolderIsTakenOverAndSoIsALeaseThatWouldNeverLapse) {
  const std::string bytes = StoreOnlyThePlan(2);
  TestServer &holder = NewReplica(), &waiter = NewReplica();
  holder.SignalChildren(SIGSTOP);
  Process client(
      {kKiln, "compile", "--server=" + holder.address(), WriteFile("a.kiln", ChainOfKernels(2))});
  ASSERT_TRUE(Eventually([&] { return Names("lease").size() == 2; }));
  auto waiting = WaitForLeases(waiter, 2);
  const std::vector<pid_t> workers = ChildrenOf(holder.process().pid());
  holder.process().Stop(SIGKILL);
  for (const pid_t worker : workers) kill(worker, SIGCONT);

  // The store's own clock bounds the takeover, however slow this machine is.
  for (const std::string& lease : Names("lease")) {
    EXPECT_LE(std::stoi(valkey_.Command({"PTTL", lease}).at(0)), 3000);
  }
  if (const auto leases = Names("lease"); !leases.empty()) valkey_.Command({"PERSIST", leases[0]});
  const Result result = waiting.get();
  EXPECT_EQ(Count(result, kMiss), 2);
  EXPECT_TRUE(BytesOf(result) == bytes);
}

TEST_F(SharedTest, AStoppedHolderIsTakenOverAndItsLateWritesHarmNothing) {
  const std::string bytes = StoreOnlyThePlan(2);
  TestServer &holder = NewReplica(), &waiter = NewReplica();
  auto held = HoldLeases(holder, 2);
  auto waiting = WaitForLeases(waiter, 2);
  kill(holder.process().pid(), SIGSTOP);
  EXPECT_EQ(Count(waiting.get(), kMiss), 2);

  kill(holder.process().pid(), SIGCONT);
  holder.SignalChildren(SIGCONT);
  EXPECT_TRUE(BytesOf(held.get()) == bytes);
  holder.process().Stop(SIGTERM);
  const Result later = Compile(NewReplica(), 2, 0, kWithCode);
  EXPECT_EQ(Count(later, kHit), 2);
  EXPECT_TRUE(BytesOf(later) == bytes);
}

TEST_F(SharedTest, TornSwappedAndForgedEntriesAreRejectedAndHeal) {
  TestServer& maker = NewReplica();
  const Result made = Compile(maker, 6, 0, kWithCode);
  maker.process().Stop(SIGTERM);
  const auto name = [&](int i) { return Names("entry", made->kernels[i].key).at(0); };
  const auto value = [&](int i) { return valkey_.Command({"GET", name(i)}).at(0); };
  std::string flipped = value(2);
  flipped[flipped.size() / 2] ^= 1;
  valkey_.Command({"MSET", name(0), "", name(1), value(1).substr(0, value(1).size() / 2), name(2),
                   flipped, name(3), value(5), name(4),
                   value(4).substr(0, 32) + value(5).substr(32), Names("entry", made->key).at(0),
                   value(5)});

  TestServer& victim = NewReplica();
  const Result repaired = Compile(victim, 6, 0, kWithCode);
  EXPECT_EQ(Count(repaired, kMiss), 5);
  EXPECT_TRUE(BytesOf(repaired) == BytesOf(made));
  EXPECT_GE(SharedOf(victim).damaged(), 6);

  TestServer& later = NewReplica();
  EXPECT_EQ(Count(Compile(later, 6), kHit), 6);
  EXPECT_EQ(StatsOf(later).plans(), 0);
  EXPECT_EQ(SharedOf(later).damaged(), 0);
}

TEST_F(SharedTest, ReplicasWithDifferentKeysShareNothingAndSaySo) {
  TestServer& ours = NewReplica();
  TestServer& theirs = NewReplica({"--signing-key-file=" + WriteFile("key", std::string(40, 'x'))});
  EXPECT_EQ(Count(Compile(ours, 2), kMiss), 2);
  EXPECT_EQ(Count(Compile(theirs, 2), kMiss), 2);
  EXPECT_THAT(Names("entry"), SizeIs(6));
  EXPECT_EQ(Count(Compile(NewReplica(), 2), kHit), 2);
  for (TestServer* replica : {&ours, &theirs}) {
    EXPECT_TRUE(Says(*replica, "different signing key"));
    EXPECT_EQ(SharedOf(*replica).other_signing_keys(), 1);
    EXPECT_EQ(SharedOf(*replica).damaged(), 0);
  }
}

TEST_F(SharedTest, WithoutAKeyReplicasMakeAndShareAPrivateOne) {
  namespace fs = std::filesystem;
  const auto serve = [&](const std::string& config, std::string store) {
    return std::make_unique<Process>(
        std::vector<std::string>{kKiln, "serve", "--listen=127.0.0.1:0", "--workers=1", store},
        std::vector{"XDG_CONFIG_HOME=" + config});
  };
  const std::string config = NewFolder(), unused = NewFolder(),
                    store = "--shared-cache=" + valkey_.url();
  std::vector<std::unique_ptr<Process>> servers;
  for (int i = 0; i < 3; ++i) servers.push_back(serve(config, store));
  servers.push_back(serve(unused, "--shared-cache="));
  servers.push_back(serve(WriteFile("not a folder", ""), store));
  for (const auto& server : servers) {
    ASSERT_TRUE(Eventually([&] { return absl::StrContains(server->out(), "listening"); }));
  }
  EXPECT_TRUE(Eventually([&] { return valkey_.Command({"ZCARD", "kiln:signers"}).at(0) == "1"; }));
  EXPECT_EQ(fs::status(config + "/kiln/signing.key").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(fs::is_empty(unused));
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(servers[4]->err(), "--signing-key-file"); }));
}

TEST_F(SharedTest, TwoBuildsShareAStoreButNoResults) {
  TestServer& old = NewReplica();
  const std::string other = OtherBuildThan(old);
  const Result first = Compile(old, 2);
  TestServer& upgraded = NewReplica({}, other);
  EXPECT_EQ(Count(Compile(upgraded, 2), kMiss), 2);
  EXPECT_THAT(Session::Open(upgraded.client().connection(), *first), Not(IsOk()));
  EXPECT_EQ(Count(Compile(NewReplica(), 2), kHit), 2);
  EXPECT_EQ(Count(Compile(NewReplica({}, other), 2), kHit), 2);
}

TEST_F(SharedTest, AKilledOrStoppedStoreCostsNoRequestAndIsUsedAgain) {
  TestServer& replica = NewReplica({"--shared-cache-timeout=500ms"});
  const auto connected = [&] { return SharedOf(replica).connected() == 1; };
  int family = 0;
  for (const int signal : {SIGKILL, SIGSTOP}) {
    ASSERT_TRUE(Eventually(connected));
    const Result before = Compile(replica, 1, ++family);
    auto under_way = CompileLater(replica, 12, ++family);
    kill(valkey_.process().pid(), signal);
    EXPECT_EQ(Count(under_way.get(), kMiss), 12);
    EXPECT_TRUE(Eventually([&] { return !connected(); }));
    EXPECT_EQ(Count(Compile(replica, 1, family - 1), kHit), 1);
    const Result alone = Compile(replica, 1, ++family);

    signal == SIGKILL ? valkey_.Restart()
                      : static_cast<void>(kill(valkey_.process().pid(), SIGCONT));
    EXPECT_TRUE(Eventually([&] { return Names("entry", alone.value().key).size() == 1; }));
    // What the store lost comes back as it is used.
    EXPECT_TRUE(Eventually([&] {
      return Compile(replica, 1, family - 2).ok() && Names("entry", before->key).size() == 1;
    }));
  }
  EXPECT_GE(SharedOf(replica).failures(), 2);
  EXPECT_TRUE(Says(replica, "working without the shared cache"));
}

TEST_F(SharedTest, AStoreThatAnswersLateIsLeftAlone) {
  TestServer& replica = NewReplica({"--shared-cache-timeout=400ms"});
  ASSERT_TRUE(Eventually([&] { return SharedOf(replica).connected() == 1; }));
  {
    // The store runs only for a moment now and then.
    const std::jthread brake([pid = valkey_.process().pid()](std::stop_token stop) {
      while (!stop.stop_requested()) {
        kill(pid, SIGSTOP);
        absl::SleepFor(absl::Milliseconds(250));
        kill(pid, SIGCONT);
      }
    });
    int family = 0;
    EXPECT_TRUE(Eventually([&] {
      EXPECT_EQ(Count(Compile(replica, 2, ++family), kMiss), 2);
      return SharedOf(replica).connected() == 0;
    }));
  }
  EXPECT_TRUE(Says(replica, "--shared-cache-timeout"));
  EXPECT_TRUE(Eventually([&] { return SharedOf(replica).connected() == 1; }));
}

TEST_F(SharedTest, AFullStoreStillServesWhatItHas) {
  ASSERT_THAT(Compile(NewReplica(), 2), IsOk());
  valkey_.Command({"CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1"});
  TestServer& replica = NewReplica();
  const Result result = Compile(replica, 3);
  EXPECT_EQ(Count(result, kHit), 2);
  EXPECT_EQ(Count(result, kMiss), 1);
  EXPECT_GT(SharedOf(replica).failures(), 0);
}

TEST(SharedAccessTest, TlsChecksTheAuthorityAndTheNameAndNoPasswordIsShown) {
  const TestAuthority authority, stranger;
  const Identity identity = authority.Issue("DNS:localhost");
  const std::string port = absl::StrCat(FreePort());
  TestValkey valkey({"--tls-port", port, "--tls-cert-file", identity.cert_file, "--tls-key-file",
                     identity.key_file, "--tls-auth-clients", "no"},
                    "open sesame");
  // The user may touch Kiln's names and no channels, so waiters would go by their heartbeat.
  valkey.Command(
      {"ACL", "SETUSER", "kiln", "on", ">open sesame", "~kiln:*", "+@all", "-@dangerous"});
  const auto flags = [&](std::string host, std::string extra) {
    return valkey.ReplicaFlags(
        {absl::StrCat("--shared-cache=rediss://kiln@", host, ":", port, "/3"),
         "--shared-cache-ca-file=" + authority.ca_file(), extra});
  };
  for (const CacheOutcome outcome : {kMiss, kHit}) {
    TestServer replica(flags("localhost", "--workers=1"));
    EXPECT_EQ(Count(Compile(replica, 12), outcome), 12);
    EXPECT_EQ(SharedOf(replica).failures(), 0) << replica.process().err();
  }
  for (const auto& [wrong, complaint] : std::map<std::vector<std::string>, std::string>{
           {flags("127.0.0.1", "--workers=1"), "mismatch"},
           {flags("localhost", "--shared-cache-ca-file=" + stranger.ca_file()), "is refused"},
           {flags("localhost", "--shared-cache-password-file=" + WriteFile("p", "shut sesame")),
            "refuses the user"}}) {
    TestServer replica(wrong);
    EXPECT_EQ(Count(Compile(replica, 1), kMiss), 1);
    EXPECT_TRUE(Says(replica, complaint)) << replica.process().err();
    EXPECT_THAT(replica.process().err(), Not(HasSubstr("sesame")));
  }
}

TEST(SharedAccessTest, MistakenOptionsStopTheServer) {
  const std::string store = absl::StrCat("--shared-cache=redis://127.0.0.1:", FreePort());
  for (const auto& [flag, complaint] : std::map<std::string, std::string>{
           {"--shared-cache=redis://:sesame@127.0.0.1:1", "--shared-cache-password-file"},
           {"--shared-cache=127.0.0.1:1", "redis://"},
           {"--shared-cache-password-file=absent", "absent"},
           {"--shared-cache-ca-file=absent", "rediss://"},
           {"--shared-cache-ttl=0s", "from 1s"},
           {"--signing-key-file=" + WriteFile("key", "sesame\n"), "at least 32"}}) {
    const Outcome run = RunKiln({"serve", "--listen=127.0.0.1:0", store, flag});
    EXPECT_EQ(run.exit_code, 1);
    EXPECT_THAT(run.err, testing::AllOf(HasSubstr(complaint), Not(HasSubstr("sesame"))));
  }
}

// 48 `kiln compile` processes, on three models whose kernels overlap, that start behind one lock.
class StampedeTest : public SharedTest {
 protected:
  static constexpr int kClients = 48, kKernels = 32;

  // With `hold`, the workers are stopped first.
  void Release(bool hold = false) {
    for (int i = 0; i < 3; ++i) NewReplica().SignalChildren(hold ? SIGSTOP : 0);
    const std::string gate = WriteFile("gate", "");
    const FileDescriptor lock(open(gate.c_str(), O_RDONLY | O_CLOEXEC));
    ASSERT_EQ(flock(lock.get(), LOCK_EX), 0);
    for (int i = 0; i < kClients; ++i) {
      const auto address = [&](int offset) { return replicas_[(i + offset) % 3].address(); };
      clients_.emplace_back(std::vector<std::string>{
          "/usr/bin/flock", "--shared", gate, kKiln, "compile", "--json",
          "--server=" + absl::StrJoin({address(0), address(1), address(2)}, ","),
          WriteFile("model.kiln", ChainOfKernels(SizeOf(i)))});
    }
  }

  static int SizeOf(int client) { return kKernels - client / 3 % 3; }

  // Checks that all ended well and agree, and says how many misses they saw.
  int Collect() {
    std::vector<std::string> keys;
    int misses = 0;
    for (int i = 0; i < kClients; ++i) {
      const Outcome outcome = clients_[i].Wait();
      EXPECT_EQ(outcome.exit_code, 0);
      EXPECT_EQ(outcome.err, "");
      const nlohmann::json kernels = nlohmann::json::parse(outcome.out)["kernels"];
      EXPECT_EQ(kernels.size(), SizeOf(i));
      for (int k = 0; k < kernels.size(); ++k) {
        if (i == 0) keys.push_back(kernels[k]["key"]);
        EXPECT_EQ(kernels[k]["key"], keys.at(k));
        misses += kernels[k]["cache"] == "miss";
      }
    }
    std::set<std::string> bytes;
    for (TestServer& replica : replicas_) {
      if (!IsRunning(replica.process().pid())) continue;
      bytes.insert(BytesOf(Compile(replica, kKernels, 0, kWithCode)));
    }
    EXPECT_EQ(bytes.size(), 1);
    return misses;
  }

  std::deque<Process> clients_;
};

TEST_F(StampedeTest, ThreeReplicasCompileEachKernelOnce) {
  Release();
  EXPECT_EQ(Collect(), kKernels);
  int compiles = 0;
  for (TestServer& replica : replicas_) {
    compiles += StatsOf(replica).compiles();
    EXPECT_GT(StatsOf(replica).graphs(), 1);
  }
  EXPECT_EQ(compiles, kKernels);
}

TEST_F(StampedeTest, KillingAReplicaAndTheStoreCostsOnlyCompiles) {
  Release(/*hold=*/true);
  TestServer& victim = replicas_[0];
  for (TestServer& replica : replicas_) {
    EXPECT_TRUE(Eventually([&] { return StatsOf(replica).queued_graphs() > 0; }));
  }
  replicas_[1].SignalChildren(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return StatsOf(replicas_[1]).compiles() > 0; }));
  valkey_.process().Stop(SIGKILL);
  const std::vector<pid_t> workers = ChildrenOf(victim.process().pid());
  victim.process().Stop(SIGKILL);
  for (const pid_t worker : workers) kill(worker, SIGCONT);
  replicas_[2].SignalChildren(SIGCONT);
  valkey_.Restart();
  NewReplica({"--listen=" + victim.address()});
  Collect();
}

}  // namespace
}  // namespace kiln::harness
