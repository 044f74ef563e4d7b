// One server's keys and disk. README.md beside this file maps each kind of fault to its test.

#include <signal.h>
#include <sys/resource.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <set>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "client/session.h"
#include "gmock/gmock.h"
#include "proto/compiler.grpc.pb.h"
#include "server/cache/sqlite.h"
#include "tests/service/requests.h"

namespace kiln::harness {
namespace {

namespace fs = std::filesystem;
using ::absl_testing::IsOk;
using enum CacheOutcome;

const CompileOptions kWithCode = {.parts = {.code = true}};

// A session on a program of one input, which holds 1, 2, 3, ...
std::unique_ptr<Session> OpenWithCountingInput(TestServer& server, std::string_view text) {
  const CompiledProgram program = server.client().Compile(ModelOf(text)).value();
  auto session = Session::Open(server.client().connection(), program).value();
  const Tensor input = Tensor::Allocate(program.model.graph[0].type.tensor).value();
  for (int i = 0; i < input.elements(); ++i) input.SetReal(i, i + 1);
  EXPECT_THAT(session->Upload(0, input), IsOk());
  return session;
}

v1::CompileResponse Send(TestServer& server, const v1::CompileRequest& request) {
  grpc::ClientContext context;
  v1::CompileResponse response;
  v1::Compiler::Stub stub(server.client().connection().channel().value());
  EXPECT_TRUE(stub.Compile(&context, request, &response).ok());
  return response;
}

TEST(KeyFaultTest, NearTwinsGiveTheirOwnResults) {
  struct Twin {
    const char *type, *outputs;
    // The first element of the first output.
    double result;
  };
  TestServer server;
  for (const auto& [type, outputs, result] : {
           Twin{"float32[2,2]", "Mul(x, 3.0)", 3},
           Twin{"float32[2,2]", "Mul(x, 3.0000002)", std::nextafter(3.0f, 4.0f)},
           Twin{"float32[2,2]", "Mul(x, 0.0)", 0.0},
           Twin{"float32[2,2]", "Mul(x, -0.0)", -0.0},
           Twin{"float32[2,2]", "Mul(x, 0.1)", 0.1f},
           Twin{"float64[2,2]", "Mul(x, 0.1)", 0.1},
           Twin{"float32[1,23]", "ReduceSum(x, axis=[1])", 276},
           Twin{"float32[12,3]", "ReduceSum(x, axis=[1])", 6},
           Twin{"float32[12,3]", "ReduceSum(x, axis=[0])", 210},
           Twin{"float32[2,2]", "Sub(x, Neg(x))", 2},
           Twin{"float32[2,2]", "Sub(Neg(x), x)", -2},
           Twin{"float32[2,2]", "Neg(x), Abs(x)", -1},
           Twin{"float32[2,2]", "Abs(x), Neg(x)", 1},
       }) {
    const std::string text = absl::StrCat("graph g(x: ", type, ") { return ", outputs, " }");
    const double got = OpenWithCountingInput(server, text)->Launch().value().outputs[0].GetReal(0);
    EXPECT_EQ(std::bit_cast<uint64_t>(got), std::bit_cast<uint64_t>(result)) << text << " " << got;
  }
}

TEST(KeyFaultTest, EveryFieldOfARequestChangesTheKeyOrIsKnownNotTo) {
  using Request = v1::CompileRequest;
  const std::map<std::string, std::function<void(Request&)>, std::less<>> changes = {
      {"sources", [](Request& r) { r.mutable_sources(0)->set_text(ChainOfKernels(1, 1)); }},
      {"target", [](Request& r) { r.set_target("ascend910b3"); }},
      {"flags", [](Request& r) { r.set_flags("--opt_level=1"); }},
      {"parts", [](Request& r) { r.mutable_parts()->set_info(true); }},
      {"omit_graph", [](Request& r) { r.set_omit_graph(true); }}};
  // These choose what is sent of a program, not what it is.
  const std::set<std::string, std::less<>> ignored = {"parts", "omit_graph"};
  TestServer server;
  Request base;
  base.set_target("ascend910b2");
  base.set_omit_binaries(true);
  base.add_sources()->set_text(ChainOfKernels(1));
  const std::string key = Send(server, base).results(0).key();
  for (int i = 0; i < Request::descriptor()->field_count(); ++i) {
    const std::string_view field = Request::descriptor()->field(i)->name();
    // It decides whether there is a toolchain in the key, which ToolchainTest covers.
    if (field == "omit_binaries") continue;
    ASSERT_TRUE(changes.contains(field))
        << field << " is new: decide whether it belongs in the key";
    Request request = base;
    changes.find(field)->second(request);
    const v1::CompileResult result = Send(server, request).results(0);
    EXPECT_FALSE(result.has_error()) << result.error().message();
    EXPECT_EQ(result.key() == key, ignored.contains(field)) << field;
  }
}

TEST(KeyFaultTest, NamesOrderRanksAndRestartsCauseNoCompile) {
  const std::string cache = NewCacheFlag();
  const auto compile = [&](std::string_view text, std::string rank) {
    return RunKiln({"compile", cache, WriteFile(rank + ".kiln", text)},
                   {"RANK=" + rank, "RANK_ID=" + rank, "KILN_JOB=job" + rank})
        .out;
  };
  EXPECT_THAT(compile(R"(graph a(x: float32[4,8]) {
                           e = Exp(x)
                           n = Neg(x)
                           return ReduceSum(Sub(e, n), axis=[1], keep_dims=true) })",
                      "0"),
              testing::HasSubstr(" miss "));
  EXPECT_THAT(
      compile(R"(graph b(y: float32[4,8]) {
                           p = Neg(y)
                           q = Exp(y)
                           return ReduceSum(Sub(q, p), keep_dims=true, axis=[1]) })",
              "1"),
      testing::AllOf(testing::HasSubstr(" hit "), testing::Not(testing::HasSubstr(" miss "))));
}

class DiskFaultTest : public testing::Test {
 protected:
  TestServer& Restart(std::vector<std::string> flags = {}) {
    if (server_) EXPECT_EQ(server_->process().Stop(SIGTERM).exit_code, 0);
    flags.push_back("--cache-dir=" + folder_);
    return server_.emplace(std::move(flags));
  }

  // Compiles new programs until one has reached the disk.
  bool StoresAgain() {
    const int64_t before = DiskOf(*server_).entries();
    int family = 100;
    return Eventually([&] {
      EXPECT_THAT(Compile(*server_, 1, ++family), IsOk());
      return DiskOf(*server_).entries() > before;
    });
  }

  const std::string folder_ = NewFolder() + "/cache";
  const std::string file_ = folder_ + "/v1/cache.db";
  std::optional<TestServer> server_;
};

TEST_F(DiskFaultTest, TornAndSwappedEntriesAndFilesHeal) {
  const Result made = Compile(Restart(), 5, 0, kWithCode);
  const auto heals = [&](int misses, int damaged) {
    const Result repaired =
        Compile(server_.emplace(std::vector{"--cache-dir=" + folder_}), 5, 0, kWithCode);
    EXPECT_EQ(Count(repaired, kMiss), misses);
    EXPECT_TRUE(BytesOf(repaired) == BytesOf(made));
    EXPECT_GE(DiskOf(*server_).damaged(), damaged);
    EXPECT_EQ(Count(Compile(Restart(), 5), kHit), 5);
    EXPECT_EQ(DiskOf(*server_).damaged(), 0);
    server_->process().Stop(SIGTERM);
  };
  server_->process().Stop(SIGTERM);
  {
    const auto sqlite = Sqlite::Open(file_, Sqlite::Mode::kReadWrite).value();
    const auto row = [&](int i) {
      return absl::StrCat(" WHERE key = x'", made->kernels[i].key, "'");
    };
    int victim = 0;
    for (const std::string& damage :
         {std::string("x''"), std::string("substr(sealed, 1, length(sealed) / 2)"),
          std::string("unhex(replace(hex(sealed), hex('Tanh'), hex('Tani')))"),
          "(SELECT sealed FROM entries" + row(4) + ")"}) {
      ASSERT_THAT(sqlite->Execute("UPDATE entries SET sealed = " + damage + row(victim++)), IsOk());
    }
  }
  heals(4, 4);
  std::fstream(file_, std::ios::in | std::ios::out).seekp(100) << std::string(20000, 'x');
  heals(5, 1);
  fs::resize_file(file_, fs::file_size(file_) / 2);
  heals(5, 1);
}

TEST_F(DiskFaultTest, AFullDiskCostsNoRequestAndStoringResumes) {
  // Writes fail from the first byte on, within the log's first page, and within a commit.
  for (const rlim_t room : {0, 2000, 40'000}) {
    TestServer& server = Restart();
    rlimit normal;
    getrlimit(RLIMIT_FSIZE, &normal);
    const rlimit full = {room, normal.rlim_max};
    ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &full, nullptr), 0);
    EXPECT_EQ(Count(Compile(server, 16, room + 1), kMiss), 16);
    EXPECT_TRUE(Eventually([&] { return DiskOf(server).failures() > 0; })) << room;
    EXPECT_EQ(Count(Compile(server, 16, room + 1), kHit), 16);
    ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &normal, nullptr), 0);
    EXPECT_TRUE(StoresAgain());
  }
}

TEST_F(DiskFaultTest, AFolderThatCannotBeWrittenCostsNoRequest) {
  // Permissions would not stop root, but a file in the folder's place stops anybody.
  std::ofstream(folder_) << "in the way";
  EXPECT_EQ(Count(Compile(Restart(), 2), kMiss), 2);
  EXPECT_GT(DiskOf(*server_).failures(), 0);
  fs::remove(folder_);
  EXPECT_TRUE(StoresAgain());
}

TEST_F(DiskFaultTest, TwoThousandShapesLevelOffAndARunningKernelSurvivesItsEviction) {
  constexpr char kRunning[] = "graph g(x: float32[4]) { return Mul(x, 7) }";
  for (int half = 0; half < 2; ++half) {
    TestServer& server = Restart({"--cache-size=1MiB", "--memory-cache-size=1MiB", "--workers=2"});
    const auto session = OpenWithCountingInput(server, kRunning);
    for (int first = 1000 * half; first < 1000 * (half + 1); first += 250) {
      v1::CompileRequest request;
      request.set_target("cpu-x86-64");
      for (int n = first; n < first + 250; ++n) {
        request.add_sources()->set_text(
            absl::StrCat("graph g(x: int64[", n + 1, "]) { return Neg(x) }"));
      }
      Send(server, request);
      int64_t bytes = 0;
      for (const auto& entry : fs::directory_iterator(folder_ + "/v1")) bytes += entry.file_size();
      EXPECT_LE(bytes, 1 << 20);
      EXPECT_LE(StatsOf(server).tiers(0).bytes(), 1 << 20);
    }
    EXPECT_EQ(StatsOf(server).compiles(), 1001);
    EXPECT_TRUE(Eventually([&] { return DiskOf(server).evictions() > 0; }));
    EXPECT_EQ(session->Launch().value().outputs[0].GetReal(1), 14);
    if (half == 1) EXPECT_EQ(Count(server.client().Compile(ModelOf(kRunning)), kMiss), 1);
  }
}

}  // namespace
}  // namespace kiln::harness
