// kiln cache, and what kiln explain says of the cache.

#include <signal.h>

#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "nlohmann/json.hpp"
#include "tests/harness/test_valkey.h"
#include "tests/service/requests.h"

namespace kiln::harness {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using enum CacheOutcome;

Outcome Tool(TestServer& server, std::vector<std::string> words) {
  words.insert(words.begin(), "cache");
  return RunKiln(std::move(words), {"KILN_SERVER=" + server.address()});
}

// By key.
std::map<std::string, json> Entries(TestServer& server) {
  std::map<std::string, json> entries;
  for (const auto line :
       absl::StrSplit(Tool(server, {"ls", "--json"}).out, '\n', absl::SkipEmpty())) {
    const json entry = json::parse(line);
    entries[entry["key"]] = entry;
  }
  return entries;
}

MATCHER_P(FailsSaying, words, "") {
  *result_listener << arg.exit_code << " " << arg.err;
  return arg.exit_code == 1 && absl::StrContains(arg.err, words);
}

TEST(CacheToolsTest, AToolThatLosesItsReplicaStartsAgainOnTheNext) {
  TestValkey valkey;
  TestServer doomed(valkey.ReplicaFlags({"--shared-cache-timeout=30s"})), survivor;
  ASSERT_TRUE(Compile(doomed, 5).ok() && Compile(survivor, 2).ok());
  // The tools can only begin on the one replica, and cannot finish there.
  kill(survivor.process().pid(), SIGSTOP);
  kill(valkey.process().pid(), SIGSTOP);
  const std::string both = absl::StrCat("KILN_SERVER=", doomed.address(), ",", survivor.address());
  const std::string bundle = NewFolder() + "/bundle";
  Process list({kKiln, "cache", "ls"}, {both, "KILN_JOB=listing"});
  Process save({kKiln, "cache", "export", bundle}, {both, "KILN_JOB=saving"});
  ASSERT_TRUE(Eventually([&] {
    const std::string log = doomed.process().err();
    return absl::StrContains(log, "listing") && absl::StrContains(log, "saving");
  }));
  doomed.process().Stop(SIGKILL);
  kill(survivor.process().pid(), SIGCONT);
  EXPECT_THAT(list.Wait().out, HasSubstr("\n3 entries")) << list.err();
  EXPECT_THAT(save.Wait().out, HasSubstr("1 program, 2 kernels")) << save.err();
  EXPECT_THAT(Tool(survivor, {"import", bundle}).out, HasSubstr("1 program, 2 kernels"));
}

TEST(CacheToolsTest, ListShowVerifyAndPruneCoverEveryTier) {
  TestValkey valkey;
  TestServer server(valkey.ReplicaFlags());
  const CompiledProgram program = Compile(server, 16).value();
  const std::string kernel = program.kernels[0].key;
  const auto entries = Entries(server);
  ASSERT_EQ(entries.size(), 17);
  EXPECT_EQ(entries.at(program.key)["kind"], "program");
  EXPECT_EQ(entries.at(kernel)["name"], program.kernels[0].name);
  EXPECT_EQ(entries.at(kernel)["tiers"], json({"memory", "disk", "shared"}));
  EXPECT_GT(entries.at(kernel)["compile_seconds"], 0);
  EXPECT_THAT(Tool(server, {"ls"}).out, AllOf(HasSubstr(kernel), HasSubstr("17 entries")));

  EXPECT_THAT(Tool(server, {"show", absl::AsciiStrToUpper(kernel.substr(0, 9))}).out,
              HasSubstr("Tanh("));
  const json shown = json::parse(Tool(server, {"show", "--json", program.key}).out);
  EXPECT_EQ(shown["inputs"], json({"float32[64,768]"}));
  EXPECT_EQ(shown["kernels"][0]["key"], kernel);
  // Two of 17 keys start alike.
  const auto twins = std::ranges::adjacent_find(entries, {}, [](auto& e) { return e.first[0]; });
  EXPECT_THAT(Tool(server, {"show", twins->first.substr(0, 1)}), FailsSaying("keys start with"));
  EXPECT_THAT(Tool(server, {"show", std::string(20, '0')}), FailsSaying("no entry"));
  EXPECT_THAT(Tool(server, {"show", "*"}), FailsSaying("hexadecimal"));
  EXPECT_THAT(Tool(server, {"prune", "--key="}), FailsSaying("hexadecimal"));

  EXPECT_THAT(Tool(server, {"verify"}).out, HasSubstr("34 stored entries: all sound"));
  valkey.Command({"APPEND", valkey.Command({"KEYS", "*:entry:" + kernel}).at(0), "x"});
  const Outcome verdict = Tool(server, {"verify"});
  EXPECT_EQ(verdict.exit_code, 1);
  EXPECT_THAT(verdict.out, HasSubstr("damaged " + kernel + " shared"));
  EXPECT_THAT(Tool(server, {"prune", "--older-than=1h", "--other-builds"}).out,
              HasSubstr("removed 1 entry"));
  EXPECT_EQ(Tool(server, {"verify"}).exit_code, 0);

  EXPECT_THAT(Tool(server, {"prune", "--all", NewCacheFlag()}), FailsSaying("--cache-dir"));
  EXPECT_THAT(Tool(server, {"prune", "--older-than=7d"}).out, HasSubstr("removed 0"));
  EXPECT_THAT(Tool(server, {"prune", "--all", "--dry-run"}).out, HasSubstr("would remove 17"));
  Tool(server, {"prune", "--key", kernel.substr(0, 12)});
  EXPECT_EQ(Count(Compile(server, 16), kMiss), 1);
  Tool(server, {"prune", "--max-size=20KiB"});
  EXPECT_THAT(Entries(server).size(), AllOf(testing::Gt(0), testing::Lt(17)));
  Tool(server, {"prune", "--older-than=0s", "--all"});
  EXPECT_EQ(Count(Compile(server, 16), kMiss), 16);

  valkey.process().Stop(SIGKILL);
  EXPECT_THAT(Tool(server, {"ls"}), FailsSaying("--local"));
  EXPECT_THAT(Tool(server, {"ls", "--local"}).out, HasSubstr("17 entries"));
}

TEST(CacheToolsTest, ABundleWarmsAnotherCluster) {
  const std::string key = "--signing-key-file=" + WriteFile("key", std::string(32, 'b'));
  const std::string laptop = NewCacheFlag(), bundle = NewFolder() + "/warm.bundle";
  const std::string model = WriteFile("a.kiln", ChainOfKernels(3));
  ASSERT_EQ(RunKiln({"compile", laptop, model}).exit_code, 0);
  ASSERT_EQ(RunKiln({"compile", laptop, model, "--target=ascend910b2", "--emit=info"}).exit_code,
            0);
  EXPECT_THAT(RunKiln({"cache", "export", bundle, laptop, key}).out,
              HasSubstr("2 programs, 6 kernels"));
  EXPECT_THAT(RunKiln({"cache", "export", bundle, laptop, key, "--target=CPU"}).out,
              HasSubstr("1 program, 3 kernels"));
  EXPECT_THAT(RunKiln({"cache", "export", model, laptop, key}), FailsSaying("not a bundle"));
  EXPECT_THAT(RunKiln({"cache", "export", bundle, key}), FailsSaying("nothing to export"));

  TestValkey valkey;
  TestServer door(valkey.ReplicaFlags({key})), replica(valkey.ReplicaFlags({key}));
  const std::string bytes = ReadFile(bundle);
  std::string flipped = bytes;
  flipped.back() ^= 1;
  for (const auto& [content, complaint] :
       std::map<std::string, std::string>{{"", "not a Kiln bundle"},
                                          {bytes.substr(0, bytes.size() - 36), "cut short"},
                                          {flipped, "signature"}}) {
    EXPECT_THAT(Tool(door, {"import", WriteFile("bad.bundle", content)}), FailsSaying(complaint));
  }
  EXPECT_THAT(RunKiln({"cache", "import", bundle}), FailsSaying("another signing key"));
  EXPECT_THAT(Tool(door, {"import", bundle, key}), FailsSaying("embedded"));
  EXPECT_TRUE(Entries(door).empty());

  EXPECT_THAT(Tool(door, {"import", bundle}).out, HasSubstr("imported 1 program, 3 kernels"));
  const Result warm = Compile(replica, 3);
  EXPECT_EQ(Count(warm, kHit), 3);
  EXPECT_EQ(StatsOf(replica).plans(), 0);

  // A program brings its kernels, and a failed export leaves the old bundle.
  EXPECT_EQ(Count(Compile(replica, 2, 5), kMiss), 2);
  EXPECT_THAT(Tool(door, {"export", bundle, "--key=" + std::string(20, '0')}),
              FailsSaying("no entry"));
  EXPECT_TRUE(ReadFile(bundle) == bytes);
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(fs::path(bundle).parent_path())), 1);
  const Outcome piped = Tool(door, {"export", "-", "--key=" + warm->key});
  EXPECT_THAT(RunKiln({"cache", "import", WriteFile("piped", piped.out), key}).out,
              HasSubstr("1 program, 3 kernels"));
}

TEST(CacheToolsTest, AnEmbeddedServerDoesNotShrinkAServersCache) {
  const std::string folder = NewCacheFlag();
  const auto embedded_gibibytes = [&](const char* size) {
    const TestServer owner({folder, absl::StrCat("--cache-size=", size)});
    const json stats = json::parse(RunKiln({"stats", "--json", folder}).out);
    return stats["tiers"][1]["capacity_bytes"].get<int64_t>() >> 30;
  };
  EXPECT_EQ(embedded_gibibytes("50GiB"), 50);
  EXPECT_EQ(embedded_gibibytes("1MiB"), 10);
}

TEST(CacheToolsTest, AnEmbeddedServerNeedsItsSigningKeyOnlyToSign) {
  const std::string key = "KILN_SIGNING_KEY_FILE=" + WriteFile("key", "short");
  EXPECT_EQ(RunKiln({"compile", WriteFile("a.kiln", ChainOfKernels(1))}, {key}).exit_code, 0);
  EXPECT_THAT(RunKiln({"cache", "export", "-"}, {key}),
              AllOf(FailsSaying("at least 32"), Not(FailsSaying("no answer"))));
}

TEST(CacheToolsTest, OnlyAnAdminMayUseThemButAnyCompilerMayAskWhyItMissed) {
  const std::string user(32, 'u'), admin(32, 'a');
  TestServer server(
      {"--tokens-file=" + WriteFile("tokens", user + " compile\n" + admin + " admin\n")});
  const auto as = [&](const std::string& token, std::vector<std::string> words) {
    return RunKiln(std::move(words), {"KILN_SERVER=" + server.address(), "KILN_TOKEN=" + token});
  };
  const std::string bundle = NewFolder() + "/bundle";
  for (const auto& words : std::vector<std::vector<std::string>>{{"cache", "ls"},
                                                                 {"cache", "prune"},
                                                                 {"cache", "export", bundle},
                                                                 {"cache", "import", bundle}}) {
    EXPECT_THAT(as(user, words), FailsSaying("admin"));
    EXPECT_EQ(as(admin, words).exit_code, 0);
  }
  EXPECT_THAT(as(user, {"explain", WriteFile("a.kiln", ChainOfKernels(1))}).out,
              HasSubstr("Cache: miss"));
}

TEST(CacheToolsTest, ExplainSaysWhyARequestMisses) {
  const auto graph = [](std::string_view type, std::string_view factor = "2") {
    return WriteFile("a.kiln", absl::StrCat("graph g(pixels: ", type,
                                            ") { return Mul(Exp(pixels), ", factor, ") }"));
  };
  const std::string known = graph("float32[8,3]"), taller = graph("float32[9,3]");
  TestValkey valkey;
  TestServer maker(valkey.ReplicaFlags()), asked(valkey.ReplicaFlags());
  const auto run = [](TestServer& server, std::vector<std::string> words) {
    words.insert(words.begin() + 1, {"--target=cpu-avx2", "--server=" + server.address()});
    return RunKiln(std::move(words)).out;
  };
  EXPECT_THAT(run(asked, {"explain", known}), HasSubstr("Cache: miss. No program"));
  run(maker, {"compile", known});
  EXPECT_THAT(run(asked, {"explain", known}),
              AllOf(HasSubstr("Cache: hit"), Not(HasSubstr("missed"))));
  for (const auto& [words, reason] : std::map<std::vector<std::string>, std::string>{
           {{"explain", taller}, "other shapes: pixels is float32[9,3] here, float32[8,3] there"},
           {{"explain", graph("float16[8,3]")}, "other element types"},
           {{"explain", graph("float32[8,3]", "3")}, "other constants"},
           {{"explain", known, "--target=cpu-aarch64"},
            "other target: cpu-aarch64 here, cpu-avx2 there"},
           {{"explain", known, "--flags=--opt_level=1"},
            "other flags: --opt_level=1 here, none there"}}) {
    EXPECT_THAT(run(asked, words), AllOf(HasSubstr("Cache: miss"), HasSubstr(reason)));
  }
  TestServer upgraded(valkey.ReplicaFlags(), OtherBuildThan(maker));
  EXPECT_THAT(run(upgraded, {"explain", known}),
              HasSubstr("other compiler build: 000000000000 here"));
  EXPECT_THAT(Tool(upgraded, {"prune", "--other-builds", "--dry-run"}).out,
              HasSubstr("remove 2 entries"));

  // After the fact, and from an embedded server's disk.
  const std::string cache = NewCacheFlag();
  for (const std::string& file : {known, taller}) RunKiln({"compile", cache, file});
  EXPECT_THAT(RunKiln({"explain", cache, taller}).out,
              AllOf(HasSubstr("That request missed"), HasSubstr("other shapes")));
}

}  // namespace
}  // namespace kiln::harness
