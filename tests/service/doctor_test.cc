#include <csignal>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/process.h"
#include "tests/harness/test_server.h"
#include "tests/harness/test_valkey.h"

namespace kiln::harness {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr char kNoCann[] = "ASCEND_HOME_PATH=/nowhere";

TEST(DoctorTest, PassesWithoutAServerOrCannUnlessAChipIsAskedFor) {
  const Outcome cpu = RunKiln({"doctor"}, {kNoCann, "PATH="});
  EXPECT_EQ(cpu.exit_code, 0) << cpu.out;
  for (const char* line : {"ok +cpu +cpu-", "ok +server +embedded", "ok +compiler",
                           "ok +executor +runs cpu-", "note +CANN here .*set_env.sh"}) {
    EXPECT_THAT(cpu.out, ContainsRegex(line));
  }
  const Outcome chip = RunKiln({"doctor", "--target=ascend910b2"}, {kNoCann, "PATH="});
  EXPECT_EQ(chip.exit_code, 1);
  EXPECT_THAT(chip.out, ContainsRegex("FAILED +Ascend tools .*bishengir-compile"));
}

TEST(DoctorTest, WarnsOfACacheFolderThatCannotBeMade) {
  const Outcome outcome = RunKiln({"doctor", "--cache-dir=" + WriteFile("file", "") + "/cache"});
  EXPECT_THAT(outcome.out, ContainsRegex("warning +cache folder .*Not a directory"));
  EXPECT_THAT(outcome.out, HasSubstr("Set KILN_CACHE_DIR"));
}

TEST(DoctorTest, DoesNotHideAnAbsentServerBehindTheFallback) {
  TestServer server;
  server.process().Stop(SIGKILL);
  const Outcome outcome = RunKiln({"doctor", "--server=" + server.address()},
                                  {"KILN_FALLBACK=local", "KILN_CONNECT_TIMEOUT=100ms"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, ContainsRegex("FAILED +server .*" + server.address()));
}

TEST(DoctorTest, TellsAWrongTokenFromAMissingRole) {
  TestServer server({"--tokens-file=" + WriteFile("tokens",
                                                  "the-token-of-a-rank compile\n"
                                                  "the-token-of-an-admin admin\n")});
  const auto with = [&](const std::string& token) {
    return RunKiln({"doctor", "--server=" + server.address()}, {"KILN_TOKEN=" + token});
  };
  const Outcome rank = with("the-token-of-a-rank");
  EXPECT_EQ(rank.exit_code, 0) << rank.out;
  EXPECT_THAT(rank.out, ContainsRegex("note +executor .*'execute'"));
  EXPECT_THAT(with("the-token-of-an-admin").out, ContainsRegex("FAILED +credentials .*'compile'"));
  EXPECT_THAT(with("the-token-of-nobody").out,
              ContainsRegex("FAILED +credentials [^\n]*\n +Set KILN_TOKEN_FILE"));
}

TEST(DoctorTest, WarnsOfASharedStoreThatIsOutOfReach) {
  TestValkey valkey;
  valkey.process().Stop(SIGKILL);
  TestServer server(valkey.ReplicaFlags());
  const Outcome outcome = RunKiln({"doctor", "--server=" + server.address()});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out;
  EXPECT_THAT(outcome.out, ContainsRegex("warning +its cache +shared: out of reach"));
}

}  // namespace
}  // namespace kiln::harness
