#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <string>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "nlohmann/json.hpp"
#include "process/file_descriptor.h"
#include "proto/compiler.grpc.pb.h"
#include "server/observe/history.h"
#include "tests/harness/test_server.h"

namespace kiln::harness {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kAdminToken[] = "admin-0123456789abcdef0123456789abcdef";
constexpr char kRankToken[] = "rank-0123456789abcdef0123456789abcdef";

auto HasStatus(int code) { return StartsWith(absl::StrCat("HTTP/1.1 ", code)); }

class MonitoringTest : public testing::Test {
 protected:
  void Start(std::vector<std::string> flags = {}) {
    flags.push_back("--http=127.0.0.1:0");
    server_.emplace(std::move(flags));
    const std::string out = server_->process().out();
    CHECK(absl::StrContains(out, "\nkiln: status page on http://127.0.0.1:")) << out;
    port_ = std::stoi(out.substr(out.rfind(':') + 1));
  }

  FileDescriptor Connect(std::string_view first_bytes) const {
    FileDescriptor peer(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address = {AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    PCHECK(connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    send(peer.get(), first_bytes.data(), first_bytes.size(), MSG_NOSIGNAL);
    return peer;
  }
  static std::string ReadToEnd(const FileDescriptor& peer) {
    std::string all;
    char buffer[4096];
    for (ssize_t n; (n = read(peer.get(), buffer, sizeof buffer)) > 0;) all.append(buffer, n);
    return all;
  }
  // The whole response.
  std::string Get(std::string_view path, std::string_view token = "",
                  std::string_view host = "localhost") const {
    return ReadToEnd(Connect(absl::StrCat("GET ", path, " HTTP/1.1\r\nHost: ", host,
                                          "\r\nAuthorization: Bearer ", token, "\r\n\r\n")));
  }
  Json GetJson(std::string_view path, std::string_view token = "") const {
    const std::string response = Get(path, token);
    return Json::parse(response.substr(response.find("\r\n\r\n")));
  }
  double Metric(std::string_view series) const {
    const std::string text = Get("/metrics"), start = absl::StrCat("\n", series, " ");
    const size_t position = text.find(start);
    return position == text.npos ? -1 : std::stod(text.substr(position + start.size()));
  }

  // Gives the request's id.
  static std::string Compile(Client& client, std::string text, std::string job = "llama",
                             std::string token = "") {
    v1::CompileRequest request;
    request.set_target("cpu-avx2");
    request.add_sources()->set_text(std::move(text));
    grpc::ClientContext context;
    context.AddMetadata("kiln-job", job);
    context.AddMetadata("kiln-rank", "7");
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
    v1::CompileResponse response;
    v1::Compiler::Stub(client.connection().channel().value()).Compile(&context, request, &response);
    const auto& trailers = context.GetServerTrailingMetadata();
    const auto id = trailers.find("kiln-request-id");
    return id == trailers.end() ? "" : std::string(id->second.data(), id->second.size());
  }

  // The first line whose `field` is `value`. All lines must be JSON.
  Json LogLine(const char* field, std::string_view value) {
    Json found;
    EXPECT_TRUE(Eventually([&] {
      std::vector<std::string> lines = absl::StrSplit(server_->process().err(), '\n');
      lines.pop_back();
      for (const std::string& line : lines) {
        if (found = Json::parse(line); found[field] == value) return true;
      }
      return false;
    })) << value;
    return found;
  }

  Client& client() { return server_->client(); }

  std::optional<TestServer> server_;
  int port_ = 0;
};

TEST_F(MonitoringTest, AClientsErrorNamesItsLineInTheLog) {
  Start();
  const auto expect_id = [&](const absl::Status& error, std::string_view method) {
    EXPECT_THAT(
        error.message(),
        testing::EndsWith(" (request " + LogLine("method", method)["id"].get<std::string>() + ")"));
  };
  const Model unsupported =
      ModelOf("graph g(x: float64[1,2,5,5], w: float64[3,2,3,3]) { return Conv2D(x, w) }");
  expect_id(client().Compile(unsupported).status(), "Compile");
  expect_id(client().GetKernels({"unknown"}, {}).status(), "GetKernels");
}

TEST_F(MonitoringTest, TheLogTheMetricsAndTheStatsAgree) {
  Start();
  const std::string job = R"(a "job" \ <b>)";
  const Json miss = LogLine("id", Compile(client(), ChainOfKernels(3), job));
  const Json hit = LogLine("id", Compile(client(), ChainOfKernels(3), std::string(5000, 'j')));
  const Json wrong = LogLine("id", Compile(client(), "graph g(x: float32[2]) { return Exq(x) }"));
  EXPECT_EQ(miss["job"], job);
  EXPECT_EQ(miss["rank"], "7");
  EXPECT_EQ(miss["misses"], 3);
  EXPECT_FALSE(miss.contains("saved_ms"));
  EXPECT_EQ(hit["hits"], 3);
  EXPECT_EQ(hit["cache"], "hit");
  EXPECT_EQ(hit["job"], std::string(128, 'j'));
  EXPECT_EQ(wrong["code"], "INVALID_ARGUMENT");
  EXPECT_THAT(wrong["error"].get<std::string>(), HasSubstr("Exq"));

  EXPECT_EQ(Metric(R"(kiln_requests_total{method="Compile",code="OK"})"), 2);
  EXPECT_EQ(Metric(R"(kiln_requests_total{method="Compile",code="INVALID_ARGUMENT"})"), 1);
  EXPECT_EQ(Metric(R"(kiln_kernels_total{cache="hit"})"), 3);
  EXPECT_EQ(Metric(R"(kiln_compile_duration_seconds_count{cache="miss"})"), 1);
  EXPECT_EQ(Metric(R"(kiln_worker_job_duration_seconds_count{kind="kernel"})"), 3);
  EXPECT_THAT(Get("/metrics"), AllOf(Not(HasSubstr("llama")), Not(HasSubstr("Exq"))));

  // One hit on everything saves just what the miss cost.
  const v1::Stats stats = client().GetStats().value();
  EXPECT_EQ(stats.requests(), 3);
  EXPECT_EQ(stats.failed_requests(), 1);
  EXPECT_GT(stats.saved_seconds(), 0);
  EXPECT_NEAR(stats.saved_seconds(), stats.compile_seconds(), 1e-6);
  EXPECT_NEAR(hit["saved_ms"].get<double>(), stats.saved_seconds() * 1000, 1e-3);
  EXPECT_NEAR(Metric("kiln_compile_saved_seconds_total"), stats.saved_seconds(), 1e-6);

  const std::string graph = WriteFile("g.kiln", ChainOfKernels(1));
  ASSERT_EQ(RunKiln({"run", graph, "--random-inputs", "--server=" + server_->address()}).exit_code,
            0);
  EXPECT_EQ(LogLine("method", "Session")["launches"], 1);
  EXPECT_EQ(Metric("kiln_launch_duration_seconds_count"), 1);
}

TEST_F(MonitoringTest, AnEmbeddedServerLogsNothing) {
  const Outcome outcome = RunKiln({"compile", WriteFile("g.kiln", ChainOfKernels(1))});
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, Not(HasSubstr("method")));
}

TEST_F(MonitoringTest, TheLogCanKeepToErrors) {
  Start({"--log-requests=errors"});
  const std::string succeeded = Compile(client(), ChainOfKernels(1));
  LogLine("id", Compile(client(), "no graph"));
  EXPECT_THAT(server_->process().err(), Not(HasSubstr(succeeded)));
}

TEST_F(MonitoringTest, ALogThatNobodyReadsStopsNothing) {
  const std::string pipe = NewFolder() + "/log";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const FileDescriptor unread(open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string kiln =
      WriteFile("kiln", absl::StrCat("#!/bin/sh\nexec ./kiln \"$@\" 2>", pipe));
  chmod(kiln.c_str(), 0700);
  TestServer server({}, kiln);
  while (server.client().GetStats().value().dropped_log_lines() == 0) continue;
  // The supervisor warns of this.
  server.SignalChildren(SIGKILL);
  Compile(server.client(), ChainOfKernels(1));
  EXPECT_EQ(server.client().GetStats().value().compiles(), 1);
  EXPECT_EQ(server.process().Stop(SIGTERM).exit_code, 0);
}

TEST_F(MonitoringTest, SlowAndIdleClientsMakeRoomForAProbe) {
  Start();
  std::vector<FileDescriptor> crowd;
  for (int i = 0; i < 200; ++i) crowd.push_back(Connect(i % 2 ? "GET / HTTP/1.1\r\nHo" : ""));
  EXPECT_THAT(Get("/healthz"), HasStatus(200));
  // It was answered without waiting for them to time out, as the last of them is still served.
  send(crowd.back().get(), "st: localhost\r\n\r\n", 17, MSG_NOSIGNAL);
  EXPECT_THAT(ReadToEnd(crowd.back()), HasStatus(200));
  EXPECT_EQ(ReadToEnd(crowd.front()), "");
  EXPECT_EQ(server_->process().Stop(SIGTERM).exit_code, 0);
}

TEST_F(MonitoringTest, ADrainingServerIsAliveButNotReady) {
  Start({"--drain-time=10m"});
  EXPECT_THAT(Get("/readyz"), HasStatus(200));
  server_->SignalChildren(SIGSTOP);
  std::thread call([&] { Compile(client(), ChainOfKernels(1)); });
  EXPECT_TRUE(Eventually([&] { return Metric("kiln_workers_busy") == 1; }));
  kill(server_->process().pid(), SIGTERM);
  EXPECT_TRUE(Eventually([&] { return Get("/readyz").starts_with("HTTP/1.1 503"); }));
  EXPECT_THAT(Get("/healthz"), HasStatus(200));
  server_->SignalChildren(SIGCONT);
  call.join();
}

TEST_F(MonitoringTest, ThePageIsReadOnlyAndAnswersOnlyToLoopbackNames) {
  Start();
  EXPECT_THAT(Get("/"), AllOf(HasStatus(200), HasSubstr("default-src 'none'")));
  for (const char* host : {"LocalHost:80", "127.0.0.1:80", "[::1]:80"}) {
    EXPECT_THAT(Get("/api/overview", "", host), HasStatus(200));
  }
  for (const char* host : {"site.example", "127.0.0.1.example:80", "localhost.example"}) {
    EXPECT_THAT(Get("/api/kernels", "", host), HasStatus(403));
    EXPECT_THAT(Get("/healthz", "", host), HasStatus(200));
  }
  EXPECT_THAT(ReadToEnd(Connect("POST / HTTP/1.1\r\nContent-Length: 0\r\n\r\n")), HasStatus(405));
  EXPECT_THAT(ReadToEnd(Connect("nonsense\r\n\r\n")), HasStatus(400));
  EXPECT_THAT(Get("/../BUILD"), HasStatus(404));
  EXPECT_THAT(Get("/api/kernel?key=12&part=ir"), HasStatus(400));
  EXPECT_THAT(Get("/api/kernel?part=ir&key=" + std::string(64, '0')), HasStatus(404));

  const auto second = [](std::string http) {
    return RunKiln({"serve", "--listen=127.0.0.1:0", "--workers=1", "--http=" + http}).err;
  };
  EXPECT_THAT(second(absl::StrCat("127.0.0.1:", port_)), HasSubstr("already in use"));
  EXPECT_THAT(second("0.0.0.0:0"), AllOf(HasSubstr("--http=0.0.0.0:0"), HasSubstr("TLS")));
}

TEST_F(MonitoringTest, TotalsNeedATokenAndNamesAnAdmins) {
  Start({"--tokens-file=" + WriteFile("tokens", absl::StrCat(kAdminToken, " admin\n", kRankToken,
                                                             " compile team\n"))});
  EXPECT_EQ(LogLine("id", Compile(client(), ChainOfKernels(2), "llama", kRankToken))["caller"],
            "team");
  Compile(client(), ChainOfKernels(2), "stranger", "an-old-token");
  EXPECT_EQ(LogLine("job", "stranger")["code"], "UNAUTHENTICATED");
  EXPECT_EQ(Metric(R"(kiln_requests_total{method="Compile",code="UNAUTHENTICATED"})"), 1);
  EXPECT_THAT(server_->process().err(),
              AllOf(Not(HasSubstr(kRankToken)), Not(HasSubstr("an-old"))));

  for (const char* path : {"/healthz", "/readyz"}) EXPECT_THAT(Get(path), HasStatus(200));
  for (const char* path : {"/", "/api/overview", "/api/requests", "/api/kernels", "/api/kernel"}) {
    EXPECT_THAT(Get(path, "wrong"), HasStatus(401));
    EXPECT_THAT(Get(absl::StrCat(path, "?token=", kAdminToken)), HasStatus(401));
  }
  EXPECT_EQ(GetJson("/api/overview", kRankToken)["stats"]["misses"], 2);
  for (const char* path : {"/api/requests", "/api/kernels", "/api/kernel"}) {
    EXPECT_THAT(Get(path, kRankToken), HasStatus(403));
  }
  EXPECT_EQ(GetJson("/api/requests", kAdminToken)["failures"][0]["job"], "stranger");
  EXPECT_EQ(GetJson("/api/kernels?q=softmax", kAdminToken)["matches"], 0);
  const Json found = GetJson("/api/kernels?q=TANH+avx2", kAdminToken);
  ASSERT_EQ(found["matches"], 2);
  const std::string kernel = "/api/kernel?key=" + found["kernels"][0]["key"].get<std::string>();
  EXPECT_THAT(Get(kernel + "&part=ir", kAdminToken), HasSubstr("= Tanh("));
  EXPECT_THAT(Get(kernel + "&part=info", kAdminToken), HasSubstr("op_desc"));
  EXPECT_THAT(Get(kernel + "&part=listing", kAdminToken), HasSubstr("ymm"));
}

TEST_F(MonitoringTest, KernelsAndTheirCostOutlastARestart) {
  const std::string cache = "--cache-dir=" + NewFolder();
  Start({cache});
  Compile(client(), ChainOfKernels(2));
  const double spent = client().GetStats().value().compile_seconds();
  server_->process().Stop(SIGTERM);
  Start({cache});
  const Json listed = GetJson("/api/kernels");
  if (listed["partial"] == false) EXPECT_EQ(listed["matches"], 2);
  // Its kernels are hits, but the graph is new and has to be planned.
  const Json line = LogLine("id", Compile(client(), ChainOfKernels(1)));
  EXPECT_EQ(line["hits"], 1);
  EXPECT_EQ(line["cache"], "miss");
  EXPECT_THAT(line["saved_ms"].get<double>(), AllOf(testing::Gt(0), testing::Lt(spent * 1000)));
}

TEST(HistoryTest, ForgetsWhatIsOlderThanItsSpan) {
  History history(absl::Minutes(5));
  const absl::Time start = absl::FromUnixSeconds(1'000'000);
  history.Add(start, {.hits = 1});
  history.Add(start + absl::Seconds(4), {.hits = 2});
  EXPECT_EQ(history.Until(start).back().hits, 3);
  EXPECT_EQ(history.Until(start + absl::Seconds(299)).front().hits, 3);
  EXPECT_EQ(history.Until(start + absl::Minutes(5)).back().hits, 0);
  history.Add(start + absl::Minutes(5), {.hits = 10});
  EXPECT_EQ(history.Until(start + absl::Minutes(5)).back().hits, 10);
}

}  // namespace
}  // namespace kiln::harness
