// kiln compile, stats and serve, and the embedded server.

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/info/writer.h"
#include "gmock/gmock.h"
#include "tests/harness/test_server.h"

namespace kiln::harness {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

TEST(CommandTest, AnEmbeddedServersResultsOutliveIt) {
  const std::string file = WriteFile("a.kiln", ChainOfKernels(1));
  const std::string cache = "KILN_CACHE_DIR=" + NewFolder();
  for (const char* outcome : {"miss", "hit"}) {
    const Outcome run = RunKiln({"compile", file, "--json", "--flags="}, {cache});
    EXPECT_EQ(run.exit_code, 0);
    EXPECT_EQ(run.err, "");
    EXPECT_THAT(run.out, MatchesRegex(absl::StrCat(
                             R"(\{"file": ")", file, R"(", "kernels": \[\{"name": "Fused_\w+", )",
                             R"("key": "[0-9a-f]{64}", "cache": ")", outcome, "\"\\}\\]\\}\n")));
  }
  EXPECT_THAT(RunKiln({"stats", "--json"}, {cache}).out,
              AllOf(HasSubstr(R"("workers": 0)"), HasSubstr(R"("name": "disk", "entries": 2)")));
}

TEST(CommandTest, AnEmbeddedServerEndsWithAKilledClient) {
  // The client compiles one file, then waits for ever to read the other.
  const std::string pipe = NewFolder() + "/pipe.kiln";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  Process client({kKiln, "compile", WriteFile("a.kiln", ChainOfKernels(1)), pipe});
  ASSERT_TRUE(Eventually([&] { return !client.out().empty(); }));
  const pid_t server = ChildrenOf(client.pid()).at(0);
  const pid_t worker = ChildrenOf(server).at(0);
  client.Stop(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsRunning(server) && !IsRunning(worker); }));
}

TEST(CommandTest, AnEmbeddedServerThatDiedIsReplaced) {
  const auto client =
      Client::Connect({.cache_dir = NewFolder(), .server_program = "kiln-server"}).value();
  ASSERT_TRUE(client->Compile(ModelOf(ChainOfKernels(1))).ok());
  const pid_t server = ChildrenOf(getpid()).at(0);
  kill(server, SIGKILL);
  EXPECT_TRUE(Eventually([&] { return client->Compile(ModelOf(ChainOfKernels(2))).ok(); }));
}

TEST(CommandTest, BadFilesDoNotStopTheOthers) {
  TestServer server;
  const std::string bad = WriteFile("b\"ad.kiln", "graph g(x: int8[2]) { y = Nope(x) return y }");
  const Outcome run =
      RunKiln({"compile", "--json", bad, "absent.info", WriteFile("a.kiln", ChainOfKernels(1))},
              {"KILN_SERVER=" + server.address(), "http_proxy=http://" + server.address()});
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_THAT(Lines(run.out),
              ElementsAre(AllOf(HasSubstr(R"(b\"ad.kiln")"), HasSubstr(R"("error": )")),
                          HasSubstr(R"("error": "absent.info)"), HasSubstr(R"("miss")")));
  EXPECT_THAT(run.err, AllOf(HasSubstr(bad), HasSubstr("Nope"), HasSubstr("2 of 3 files failed")));
  EXPECT_THAT(RunKiln({"stats", "--server", server.address()}).out,
              testing::ContainsRegex("compiles +1\n"));
}

TEST(CommandTest, ManyFilesAreReportedInOrder) {
  std::vector<std::string> arguments = {"compile", "--json"};
  for (int i = 0; i < 300; ++i) arguments.push_back(WriteFile("a.kiln", ChainOfKernels(1, i % 20)));
  const Outcome run = RunKiln(arguments);
  const std::vector<std::string> lines = Lines(run.out);
  ASSERT_EQ(lines.size(), 300) << run.err;
  int misses = 0;
  for (int i = 0; i < 300; ++i) {
    EXPECT_THAT(lines[i], HasSubstr(arguments[i + 2]));
    misses += absl::StrContains(lines[i], "\"miss\"");
  }
  EXPECT_EQ(misses, 20);
}

TEST(CommandTest, AKernelInfoFilesKernelKeepsItsName) {
  const Graph body =
      Canonicalize(ModelOf("graph g(x: float32[8]) { return Neg(Exp(x)) }").graph).graph;
  const KernelInfo info = WriteKernelInfo(body, Target::kAvx2);
  const std::string file =
      WriteFile("k.info", absl::StrReplaceAll(info.json, {{info.name, "Mine_1"}}));
  EXPECT_THAT(RunKiln({"compile", "--json", file}).out, HasSubstr(R"("name": "Mine_1")"));
}

TEST(CommandTest, AnAbsentServerIsAClearError) {
  TestServer server;
  server.process().Stop(SIGTERM);
  const Outcome run = RunKiln({"stats", "--server=" + server.address(), "--connect-timeout=200ms"});
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_THAT(run.err, HasSubstr("no answer from the server at " + server.address()));
}

TEST(CommandTest, ServeRefusesWhatItCannotDo) {
  TestServer server;
  for (const auto& [flag, complaint] :
       std::vector<std::pair<std::string, std::string>>{{"--listen=" + server.address(), "in use"},
                                                        {"--listen=0.0.0.0:0", "loopback"},
                                                        {"--listen=7420", "HOST:PORT"},
                                                        {"--cache-size=lots", "10GiB"},
                                                        {"--workers=0", "--workers"}}) {
    const Outcome run = RunKiln({"serve", "--listen=127.0.0.1:0", "--workers=1", flag});
    EXPECT_NE(run.exit_code, 0);
    EXPECT_THAT(run.err, HasSubstr(complaint));
  }
}

TEST(CommandTest, HelpAndVersion) {
  EXPECT_THAT(RunKiln({"--version"}).out, MatchesRegex("kiln [0-9.]+\n"));
  EXPECT_THAT(RunKiln({"--help"}).out, HasSubstr("compile"));
  EXPECT_THAT(RunKiln({"serve", "--help"}).out, HasSubstr("--cache-size"));
  EXPECT_EQ(RunKiln({"compile"}).exit_code, 2);
  EXPECT_EQ(RunKiln({"frobnicate"}).exit_code, 2);
}

}  // namespace
}  // namespace kiln::harness
