// How the server runs Huawei's compiler. Faults come from a script that is installed in its place.

#include "server/toolchain/toolchain.h"

#include <signal.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/session.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/toolchain/device_library.h"
#include "tests/ascend_sim/environment.h"
#include "tests/harness/test_server.h"

namespace kiln::harness {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

constexpr char kGraph[] = "graph(x: float32[70], y: float32[70]) { return Mul(Add(x, y), y) }";
// For a script: succeeds without compiling. Its arguments are the source, -o and the binary.
constexpr char kPretend[] = R"(echo ir > "${1%.mlir}.ll"; echo binary > "$3")";

class ToolchainTest : public testing::Test {
 protected:
  ToolchainTest() {
    ascend_sim::EnterEnvironment();
    vendor_ = Toolchain::Find().value();
    setenv("PATH", (root_ / "bin:/usr/bin:/bin").c_str(), 1);
    setenv("TMPDIR", temporary_.c_str(), 1);
  }
  ~ToolchainTest() override { unsetenv("TMPDIR"); }

  // Its libraries are the vendor's for the host: valid, small, and without any device routine.
  void Install(std::string_view script) const {
    fs::create_directories(root_ / "bin");
    fs::create_directories(root_ / "lib");
    for (const Target target : {Target::kAscend910B2, Target::kAscend950Pr_9579}) {
      fs::path library = vendor_.DeviceLibrary(target);
      const fs::path name = library.filename();
      fs::copy_file(library.replace_filename("host.O2.bc"), root_ / "lib" / name,
                    fs::copy_options::overwrite_existing);
    }
    std::ofstream(root_ / "bin/bishengir-compile") << "#!/bin/sh\ncd " << root_ << "\n" << script;
    fs::permissions(root_ / "bin/bishengir-compile", fs::perms::owner_all);
  }
  std::string RunVendor() const { return absl::StrCat(vendor_.compiler().string(), " \"$@\""); }

  // Waits for a script that has written the number of a process that it started.
  pid_t Sleeper() const {
    pid_t pid = 0;
    EXPECT_TRUE(Eventually([&] { return absl::SimpleAtoi(ReadFile(root_ / "sleeper"), &pid); }));
    return pid;
  }
  void InstallOneThatHangsOnce() const {
    Install(absl::StrCat("[ -e sleeper ] || { sleep 600 & echo $! > sleeper; wait; }\n", kPretend));
  }
  bool LeavesNothing(pid_t sleeper) const {
    return Eventually([&] { return !IsRunning(sleeper) && fs::is_empty(temporary_); });
  }

  static absl::StatusOr<CompiledProgram> Compile(TestServer& server) {
    return server.client().Compile(ModelOf(kGraph), {.target = "ascend910b2"});
  }

  Toolchain vendor_;
  const fs::path root_ = NewFolder();
  const fs::path temporary_ = NewFolder();
};

TEST_F(ToolchainTest, ItsAbsenceSaysWhatToInstallAndIsNotRemembered) {
  TestServer server;
  const absl::Status status = Compile(server).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(status.message(), AllOf(HasSubstr("bishengir-compile"), HasSubstr("Install")));
  Install(kPretend);
  EXPECT_EQ(Compile(server).status(), absl::OkStatus());
}

TEST_F(ToolchainTest, InfoSourceAndExplanationsNeedNone) {
  const std::string file = WriteFile("g.kiln", kGraph);
  const auto emit = [&](const std::string& stage) {
    const std::string out = NewFolder();
    const Outcome outcome = RunKiln(
        {"compile", file, "--target=ascend910b2", "--emit=" + stage, "--out=" + out}, {"RANK_ID="});
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    std::map<std::string, std::string> by_extension;
    for (const auto& entry : fs::directory_iterator(out + "/akg_kernel_meta")) {
      by_extension[entry.path().extension()] = ReadFile(entry.path());
    }
    return by_extension;
  };
  EXPECT_THAT(emit("info"), ElementsAre(Pair(".info", HasSubstr("aicore"))));
  EXPECT_THAT(emit("source"), ElementsAre(Pair(".info", HasSubstr("aicore")),
                                          Pair(".mlir", HasSubstr("func.func"))));
  EXPECT_THAT(RunKiln({"explain", file, "--target=ascend910b2", "--code"}).out,
              HasSubstr("func.func"));
}

TEST_F(ToolchainTest, KeysFollowItsContentUnderARunningServer) {
  TestServer server;
  Install(kPretend);
  const CompiledProgram first = Compile(server).value();
  Install(absl::StrCat(kPretend, " # upgraded"));
  const CompiledProgram upgraded = Compile(server).value();
  EXPECT_NE(upgraded.key, first.key);
  EXPECT_EQ(upgraded.kernels[0].cache, CacheOutcome::kMiss);
  EXPECT_THAT(Session::Open(server.client().connection(), first).status().message(),
              HasSubstr("toolchain"));

  // New files with the first content, as on another replica.
  fs::remove_all(root_);
  Install(kPretend);
  const CompiledProgram again = Compile(server).value();
  EXPECT_EQ(again.key, first.key);
  EXPECT_EQ(again.kernels[0].cache, CacheOutcome::kHit);
}

TEST_F(ToolchainTest, EveryPartIsInItsDigest) {
  Install(kPretend);
  setenv("BISHENG_INSTALL_PATH", (root_ / "bin").c_str(), 1);
  for (const char* program : {"bin/bisheng", "bin/ld.lld", "bin/hivmc", "bin/hivmc-a5"}) {
    fs::copy_file(root_ / "bin/bishengir-compile", root_ / program);
  }
  std::set<std::string> digests = {Toolchain::Find()->Digest().value()};
  for (const auto& entry : fs::recursive_directory_iterator(root_)) {
    if (entry.is_directory()) continue;
    std::ofstream(entry.path(), std::ios::app) << "\n";
    digests.insert(Toolchain::Find()->Digest().value());
  }
  EXPECT_THAT(digests, SizeIs(8));
}

TEST_F(ToolchainTest, AChangeDuringACompileFailsIt) {
  Install(absl::StrCat(kPretend, "; touch lib/*"));
  TestServer server;
  EXPECT_THAT(Compile(server).status().message(), HasSubstr("changed during the request"));
}

TEST_F(ToolchainTest, ATimeoutEndsEverythingAndIsNoRejection) {
  InstallOneThatHangsOnce();
  TestServer server({"--compile-timeout=2s"});
  EXPECT_THAT(Compile(server).status().message(), HasSubstr("--compile-timeout"));
  EXPECT_TRUE(LeavesNothing(Sleeper()));
  EXPECT_THAT(Compile(server).value().warnings, IsEmpty());
  EXPECT_TRUE(fs::is_empty(temporary_));
}

TEST_F(ToolchainTest, AKilledWorkerOrServerLeavesNothing) {
  InstallOneThatHangsOnce();
  for (const bool kills_server : {false, true}) {
    fs::remove(root_ / "sleeper");
    TestServer server;
    Process client({kKiln, "compile", WriteFile("g.kiln", kGraph), "--target=ascend910b2",
                    "--server=" + server.address(), "--connect-timeout=1s"});
    const pid_t sleeper = Sleeper();
    EXPECT_FALSE(fs::is_empty(temporary_));
    kills_server ? void(server.process().Stop(SIGKILL)) : server.SignalChildren(SIGKILL);
    EXPECT_EQ(client.Wait().exit_code, kills_server ? 1 : 0);
    EXPECT_TRUE(LeavesNothing(sleeper));
  }
}

TEST_F(ToolchainTest, AFaultOfTheMachineIsNoRejection) {
  for (const char* fault : {"kill -9 $$", "echo No space left on device; exit 1"}) {
    Install(absl::StrCat("[ -e failed ] || { touch failed; ", fault, "; }\n", kPretend));
    fs::remove(root_ / "failed");
    TestServer server;
    EXPECT_EQ(Compile(server).status().code(), absl::StatusCode::kUnavailable) << fault;
    EXPECT_THAT(Compile(server).value().warnings, IsEmpty());
  }
}

TEST_F(ToolchainTest, ARejectedKernelRunsInPieces) {
  Install(absl::StrCat(
      R"(grep -q arith.addf "$1" && grep -q arith.mulf "$1" && echo 'error: too rich' && exit 1)",
      "\n", RunVendor()));
  const fs::path library = vendor_.DeviceLibrary(Target::kAscend910B2);
  fs::remove(root_ / "lib" / library.filename());
  fs::create_symlink(library, root_ / "lib" / library.filename());
  const Outcome outcome = RunKiln(
      {"run", WriteFile("g.kiln", kGraph), "--target=ascend910b2", "--random-inputs", "--check"});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("2 kernels"), HasSubstr("check passed")));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("split a kernel of 2 ops"), HasSubstr("too rich")));
}

// As on a CANN host, the binary says nothing of what it calls.
TEST_F(ToolchainTest, ARoutineThatTheLibraryLacksIsARejection) {
  Install(absl::StrCat(RunVendor(), R"( && echo linked > "$3")"));
  TestServer server;
  const absl::Status status = Compile(server).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented);
  EXPECT_THAT(status.message(), HasSubstr("lacks _mlir_ciface_"));
}

TEST_F(ToolchainTest, RoutinesAreFoundByTheirWholeNames) {
  constexpr char kIr[] = R"(
declare dso_local void @_mlir_ciface_load_gm_to_ubuf_2d_float(ptr, ptr) #1
declare dso_local void @_mlir_ciface_load_gm_to_ubuf_2d_flo(ptr, ptr) #1
declare i64 @llvm.smin.i64(i64, i64) #9
)";
  for (const Target target : {Target::kAscend910B2, Target::kAscend950Pr_9579}) {
    EXPECT_THAT(MissingRoutines(kIr, vendor_.DeviceLibrary(target)).value(),
                ElementsAre(EndsWith("_flo")));
  }
  EXPECT_FALSE(MissingRoutines(kIr, WriteFile("damaged.bc", "BC, and no more")).ok());
}

}  // namespace
}  // namespace kiln::harness
