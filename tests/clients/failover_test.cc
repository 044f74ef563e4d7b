// What a client rides out. A test holds a compile in mid-air by stopping the server's workers.

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <future>
#include <optional>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "client/local_program.h"
#include "tests/clients/fixtures.h"

namespace kiln::harness {
namespace {

using ::absl::StatusCode;
using ::absl_testing::IsOk;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Result = absl::StatusOr<CompiledProgram>;

constexpr absl::Duration kBriefly = absl::Milliseconds(300);

std::future<Result> CompileLater(Client& client, int family = 0, CompileOptions options = {}) {
  return std::async(std::launch::async,
                    [=, &client] { return CompileFamily(client, family, options); });
}

v1::Stats StatsOf(TestServer& server) { return server.client().GetStats().value(); }

bool Holds(TestServer& server, int graphs) {
  return Eventually([&] { return StatsOf(server).queued_graphs() == graphs; });
}

std::string ReleasedAddress() {
  TestServer server;
  return server.address();
}

// Two replicas that share nothing, and a client of both that has had one graph compiled.
class PairTest : public testing::Test {
 protected:
  PairTest() {
    CHECK_OK(CompileFamily(*client_, 99).status());
    in_use_ = StatsOf(servers_[1]).graphs();
  }

  TestServer& used() { return servers_[in_use_]; }
  TestServer& other() { return servers_[1 - in_use_]; }

  std::future<Result> HoldACompile() {
    used().SignalChildren(SIGSTOP);
    auto compile = CompileLater(*client_);
    EXPECT_TRUE(Holds(used(), 1));
    return compile;
  }

  std::array<TestServer, 2> servers_;
  const std::string both_ = servers_[0].address() + ", " + servers_[1].address();
  const std::unique_ptr<Client> client_ = Connect({.address = both_});
  int in_use_ = 0;
};

TEST_F(PairTest, AReplicaKilledMidCallCostsNoCompile) {
  auto compile = HoldACompile();
  used().SignalChildren(SIGKILL);
  used().process().Stop(SIGKILL);
  EXPECT_THAT(compile.get(), IsOk());
  EXPECT_THAT(CompileFamily(*client_, 1), IsOk());
  EXPECT_GE(StatsOf(other()).graphs(), 1);
}

TEST_F(PairTest, AFrozenReplicaHangsNoClient) {
  auto compile = HoldACompile();
  const auto lone = Connect({.address = used().address(), .connect_timeout = kBriefly});
  kill(used().process().pid(), SIGSTOP);

  // Its port still accepts connections.
  std::vector<std::unique_ptr<Client>> newcomers;
  std::vector<std::future<Result>> compiles;
  for (int i = 0; i < 8; ++i) {
    compiles.push_back(CompileLater(*newcomers.emplace_back(Connect({.address = both_})), 1));
  }
  EXPECT_THAT(CompileFamily(*lone), FailsWith(StatusCode::kUnavailable, HasSubstr("timed out")));
  for (auto& newcomer : compiles) EXPECT_THAT(newcomer.get(), IsOk());
  EXPECT_THAT(compile.get(), IsOk());
  EXPECT_EQ(StatsOf(other()).graphs(), 9);
  used().SignalChildren(SIGCONT);
}

TEST_F(PairTest, ADrainingReplicaSaysSoAndFinishesItsWork) {
  const auto session = OpenCounter(used().client()).value();
  const CompiledProgram counter = client_->Compile(ModelOf(kCounter)).value();
  grpc::ClientContext context;
  const auto watch = grpc::health::v1::Health::Stub(used().client().connection().channel().value())
                         .Watch(&context, {});
  Health health;
  ASSERT_TRUE(watch->Read(&health));
  EXPECT_EQ(health.status(), Health::SERVING);
  auto compile = HoldACompile();

  kill(used().process().pid(), SIGTERM);
  ASSERT_TRUE(watch->Read(&health));
  EXPECT_EQ(health.status(), Health::NOT_SERVING);
  EXPECT_EQ(CheckHealth(*Connect({.address = used().address()})), Health::NOT_SERVING);
  // A new session goes to the other replica, which has never seen its program.
  EXPECT_THAT(Session::Open(client_->connection(), counter), IsOk());
  EXPECT_EQ(StatsOf(other()).plans(), 1);

  used().SignalChildren(SIGCONT);
  EXPECT_THAT(compile.get(), IsOk());
  EXPECT_EQ(LaunchCounter(*session), 1);
  session->Cancel();
  EXPECT_EQ(used().process().Wait().exit_code, 0);
  EXPECT_EQ(StatsOf(other()).plans(), 1);
}

TEST_F(PairTest, KernelsAreFetchedFromAReplicaThatNeverSawThem) {
  const CompiledProgram program = CompileFamily(*client_).value();
  used().process().Stop(SIGKILL);
  EXPECT_THAT(LocalProgram::Load(*client_, program), IsOk());
}

TEST_F(PairTest, ALaunchIsNeverRetried) {
  const auto session = OpenCounter(*client_).value();
  EXPECT_EQ(LaunchCounter(*session), 1);
  used().process().Stop(SIGKILL);
  EXPECT_THAT(session->Launch(),
              FailsWith(StatusCode::kUnavailable, HasSubstr("nothing was retried")));
  EXPECT_EQ(StatsOf(other()).graphs(), 0);
  EXPECT_EQ(LaunchCounter(*OpenCounter(*client_).value()), 1);
}

TEST_F(PairTest, HitsKeepToOneReplica) {
  for (int i = 0; i < 30; ++i) ASSERT_THAT(CompileFamily(*client_, 99), IsOk());
  EXPECT_EQ(StatsOf(other()).graphs(), 0);
}

TEST(ScalingTest, NewReplicasGetWorkFromOldClientsAndNewOnes) {
  std::array<std::optional<TestServer>, 3> servers;
  std::vector<std::string> addresses;
  for (auto& server : servers) addresses.push_back(server.emplace().address());
  const std::string port = addresses[1].substr(addresses[1].find(':'));
  const std::string list =
      absl::StrCat(" ", addresses[0], " ,LocalHost", port, ", ", addresses[2], ",\n");
  const auto old_client = Connect({.address = list});
  for (int family = 0; family < 24; ++family)
    ASSERT_THAT(CompileFamily(*old_client, family), IsOk());
  for (auto& server : servers) EXPECT_EQ(StatsOf(*server).graphs(), 8);

  for (const int i : {1, 2}) servers[i].reset();
  for (int rank = 0; rank < 6; ++rank)
    ASSERT_THAT(CompileFamily(*Connect({.address = list})), IsOk());
  for (const int i : {1, 2}) servers[i].emplace(std::vector{"--listen=" + addresses[i]});
  EXPECT_TRUE(Eventually([&] {
    EXPECT_THAT(CompileFamily(*Connect({.address = list})), IsOk());
    return StatsOf(*servers[1]).graphs() > 0 && StatsOf(*servers[2]).graphs() > 0;
  }));
}

TEST(ScalingTest, ASessionOutlivesItsConnectionsAge) {
  TestServer server({"--max-connection-age=100ms"});
  const auto session = OpenCounter(server.client()).value();
  for (int launches = 1; launches <= 5; ++launches) {
    absl::SleepFor(absl::Milliseconds(80));
    EXPECT_THAT(CompileFamily(server.client()), IsOk());
    EXPECT_EQ(LaunchCounter(*session), launches);
  }
}

TEST(RestartTest, WorkThatOutlastsTheDrainTimeIsDoneByTheNextServer) {
  TestServer server({"--drain-time=200ms"});
  const auto client = Connect({.address = server.address(), .connect_timeout = absl::Minutes(1)});
  server.SignalChildren(SIGSTOP);
  auto compile = CompileLater(*client);
  EXPECT_TRUE(Holds(server, 1));
  EXPECT_EQ(server.process().Stop(SIGTERM).exit_code, 0);
  const TestServer next({"--listen=" + server.address()});
  EXPECT_THAT(compile.get(), IsOk());
}

TEST(QueueTest, AJobOfManyRanksLeavesRoomForAnother) {
  TestServer server({"--max-queue=7"});
  server.SignalChildren(SIGSTOP);
  std::vector<std::unique_ptr<Client>> ranks;
  std::vector<std::future<Result>> compiles;
  for (int rank = 0; rank < 10; ++rank) {
    ranks.push_back(Connect({.address = server.address(), .job = "huge\n\xFF"}));
    compiles.push_back(CompileLater(*ranks.back(), rank));
  }
  EXPECT_TRUE(Eventually([&] { return StatsOf(server).refused() > 10; }));
  EXPECT_TRUE(Holds(server, 4));
  compiles.push_back(CompileLater(server.client(), 10));
  EXPECT_TRUE(Holds(server, 5));
  server.SignalChildren(SIGCONT);
  for (auto& compile : compiles) EXPECT_THAT(compile.get(), IsOk());
}

TEST(NoServerTest, TheErrorSaysWhoDidNotAnswerAndWhy) {
  const std::string address = ReleasedAddress();
  const auto why =
      AllOf(HasSubstr("no answer from the server at " + address), HasSubstr("refused"));
  EXPECT_THAT(CompileFamily(*Connect({.address = address, .connect_timeout = kBriefly})),
              FailsWith(StatusCode::kUnavailable, why));
  EXPECT_THAT(CompileFamily(*Connect({.address = address}), 0, {.timeout = absl::Seconds(1)}),
              FailsWith(StatusCode::kDeadlineExceeded, AllOf(why, HasSubstr("in time"))));
}

TEST(NoServerTest, MalformedSettingsAreRefusedAtOnce) {
  for (const char* address : {"localhost", "7420", ":7420", "localhost:", "localhost:0", "::1:7420",
                              "localhost:70000", "127.0.0:1", "localhost:1 localhost:2", ",",
                              "localhost:1;localhost:2", "grpc://me:hunter2@localhost:1"}) {
    EXPECT_THAT(Client::Connect({.address = address}),
                FailsWith(StatusCode::kInvalidArgument,
                          AllOf(HasSubstr("HOST:PORT"), Not(HasSubstr("hunter2")))))
        << address;
  }
  EXPECT_THAT(Client::Connect({.fallback = "remote"}),
              FailsWith(StatusCode::kInvalidArgument, HasSubstr("local or none")));
}

TEST(FallbackTest, ItWarnsOnceWaitsOnceAndReturnsToTheServer) {
  std::optional<TestServer> server(std::in_place);
  const std::string address = server->address();
  std::vector<std::string> warnings;
  setenv("XDG_CONFIG_HOME", NewFolder().c_str(), 1);
  const auto client =
      Connect({.address = address,
               .cache_dir = NewFolder(),
               .server_program = "./kiln-server",
               .fallback = "Local",
               .connect_timeout = absl::Seconds(1),
               .warn = [&](std::string_view text) { warnings.emplace_back(text); }});
  server->SignalChildren(SIGSTOP);
  auto compile = CompileLater(*client);
  EXPECT_TRUE(Holds(*server, 1));
  kill(server->process().pid(), SIGSTOP);
  server->SignalChildren(SIGKILL);
  server.reset();
  EXPECT_THAT(compile.get(), IsOk());
  // If each of these waited for the server, the test would run out of time.
  for (int i = 0; i < 400; ++i) ASSERT_THAT(CompileFamily(*client), IsOk());
  EXPECT_EQ(LaunchCounter(*OpenCounter(*client).value()), 1);
  EXPECT_THAT(client->GetStats(), FailsWith(StatusCode::kUnavailable, HasSubstr(address)));

  server.emplace(std::vector{"--listen=" + address});
  EXPECT_TRUE(
      Eventually([&] { return CompileFamily(*client).ok() && StatsOf(*server).graphs() > 0; }));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(address), HasSubstr("embedded server"))));
}

TEST(FallbackTest, TheCommandWarnsOnceForManyFiles) {
  const Outcome run = RunKiln(
      {"compile", WriteFile("a.kiln", ChainOfKernels(1)), WriteFile("b.kiln", kCounter)},
      {"KILN_SERVER=" + ReleasedAddress(), "KILN_FALLBACK=local", "KILN_CONNECT_TIMEOUT=100ms"});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_THAT(run.err, testing::MatchesRegex("kiln: warning: no answer [^\n]*\n"));
}

TEST(ClientTest, ProxyVariablesCaptureNothing) {
  TestServer server;
  const std::string proxy = "=http://" + ReleasedAddress();
  const Outcome run = RunKiln({"stats", "--server=" + server.address()},
                              {"grpc_proxy" + proxy, "https_proxy" + proxy, "http_proxy" + proxy,
                               "no_proxy=", "no_grpc_proxy="});
  EXPECT_EQ(run.exit_code, 0) << run.err;
}

TEST(ClientTest, WhateverWaitsCanBeCancelled) {
  TestServer server;
  std::atomic<bool> interrupted = false;
  const CancelCheck check = [&] { return interrupted.load(); };
  const auto cancelled = FailsWith(StatusCode::kCancelled, HasSubstr("cancelled"));
  const auto session = OpenCounter(server.client(), check).value();
  server.SignalChildren(SIGSTOP);
  auto compile = CompileLater(server.client(), 0, {.cancelled = check});
  EXPECT_TRUE(Holds(server, 1));
  interrupted = true;
  EXPECT_THAT(compile.get(), cancelled);
  EXPECT_TRUE(Holds(server, 0));
  EXPECT_THAT(session->Launch(), cancelled);
  const auto lost = Connect({.address = ReleasedAddress(), .connect_timeout = absl::Hours(1)});
  EXPECT_THAT(CompileFamily(*lost, 0, {.cancelled = check}), cancelled);
}

TEST(ClientTest, BothSidesOfAForkGoOn) {
  TestServer server;
  setenv("XDG_CONFIG_HOME", NewFolder().c_str(), 1);
  for (const std::string& address : {server.address(), std::string()}) {
    auto client =
        Connect({.address = address, .cache_dir = NewFolder(), .server_program = "./kiln-server"});
    auto session = OpenCounter(*client).value();
    for (int launches = 1; launches <= 3; ++launches) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(60);
        int failures = !absl::IsFailedPrecondition(session->Launch().status());
        session.reset();
        failures += 2 * !CompileFamily(*client, launches).ok();
        failures += 4 * (LaunchCounter(*OpenCounter(*client).value()) != 1);
        client.reset();
        _exit(failures);
      }
      int status = 0;
      ASSERT_EQ(waitpid(child, &status, 0), child);
      EXPECT_EQ(status, 0) << address;
      EXPECT_EQ(LaunchCounter(*session), launches);
    }
  }
}

}  // namespace
}  // namespace kiln::harness
