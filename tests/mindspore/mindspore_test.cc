// `kiln mindspore`, its akg package and its libraries, without MindSpore.

#include <signal.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/rewrite.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/harness/process.h"
#include "tests/harness/test_server.h"
#include "tests/mindspore/host.h"

namespace kiln::mindspore {
namespace {

namespace fs = std::filesystem;
using harness::NewFolder;
using harness::Outcome;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kSmall[] = "graph g(x: float32[8]) { return Mul(x, 2) }";

std::string InfoOf(std::string_view text) {
  const Graph body = *Functionalize(*ExpandComposites(harness::ModelOf(text).graph));
  return WriteKernelInfo(Canonicalize(body).graph, Target::kAvx2).json;
}

// A new folder with the library "k".
std::string Built(std::string_view text) {
  std::string folder = NewFolder();
  Request(folder, "k", InfoOf(text));
  const Outcome outcome = Build(folder, "k");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  return folder;
}

Outcome RunJob(std::vector<std::string> arguments, std::vector<std::string> environment = {}) {
  arguments.insert(arguments.begin(), "mindspore");
  environment.push_back("MS_COMPILER_CACHE_PATH=" + NewFolder());
  return harness::RunKiln(arguments, environment);
}

std::string JobsVariable(const char* name, std::vector<std::string> environment = {}) {
  const Outcome outcome = RunJob({"--", "printenv", name}, std::move(environment));
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  return outcome.out.substr(0, outcome.out.find('\n'));
}

Outcome RunPython(const std::string& code, std::vector<std::string> environment = {}) {
  return RunJob({"--", std::getenv("PYTHON"), "-Bc", code}, std::move(environment));
}

int Count(std::string_view text, std::string_view part) {
  return std::vector<std::string_view>(absl::StrSplit(text, part)).size() - 1;
}

// An address where a server has just been.
std::string DeadAddress() { return harness::TestServer().address(); }

TEST(Library, AgreesWithTheEvaluator) {
  const std::vector<std::string> graphs = {
      "graph g(x: float32[700,300]) { return Softmax(x), ReduceSum(x, axis=[0]) }",
      R"(graph g(x: float32[5,3,7]) { t = Transpose(x, perm=[1,0,2])
         return t, Reshape(t, shape=[15,7]) })",
      "graph g(w: float32[33], x: float32[33]) { AssignAdd(w, x)\n return Exp(x) }",
      "graph g(x: float32[0,4]) { return ReduceSum(x, axis=[0]), Neg(x) }",
      "graph g(x: float32[90,64], w: float32[64,50]) { return Tanh(MatMul(Exp(x), w)) }",
      "graph g(x: float32[9,40]) { return CumSum(Neg(x), axis=1) }",
      "graph g(x: float32[2,3,8,8]) { return MaxPool(x, kernel_size=2, strides=2) }",
      "graph g(x: float32[9,4], i: int64[20], u: float32[20,4]) { return ScatterAdd(x, i, u) }",
  };
  const std::string folder = NewFolder();
  for (int i = 0; i < graphs.size(); ++i) Request(folder, absl::StrCat(i), InfoOf(graphs[i]));
  ASSERT_EQ(Build(folder, "0").exit_code, 0);
  for (int i = 0; i < graphs.size(); ++i) {
    EXPECT_EQ(Check(folder, absl::StrCat(i)), absl::OkStatus()) << graphs[i];
  }
}

TEST(Library, UsesTheThreadsOnlyForLargeKernels) {
  std::vector<float> x(1 << 22), y(1 << 22);
  EXPECT_EQ(Launch(Built(kSmall), "k", {x.data(), y.data()}), 0);
  EXPECT_GT(
      Launch(Built("graph g(x: float32[4194304]) { return Exp(x) }"), "k", {x.data(), y.data()}),
      0);
  EXPECT_EQ(std::ranges::count(y, 1), y.size());
}

TEST(Library, ReadsTheOldValueOfAParameterThatIsPassedTwice) {
  const std::string folder = Built(R"(graph g(w: float32[512,512], v: float32[512,512]) {
    Assign(w, Add(w, Transpose(v, perm=[1,0])))
    return ReduceMax(v, axis=[0,1])
  })");
  std::vector<float> w(512 * 512, 1);
  float largest = 0, placeholder = 7;
  Launch(folder, "k", {w.data(), w.data(), &largest, &placeholder});
  EXPECT_EQ(std::ranges::count(w, 2), w.size());
  EXPECT_EQ(largest, 1);
  EXPECT_EQ(placeholder, 7);
}

TEST(Library, RoundsToTheDecimalsOfASecondOperand) {
  constexpr char kInfo[] = R"({"op": "k", "composite": true, "version": 2,
      "input_desc": [[$0]], "output_desc": [$1],
      "op_desc": [{"name": "Round", "output_desc": [$1], "input_desc": [[$0],
          [{"tensor_name": "d", "data_type": "int64", "shape": [1], "value": $2}]]}]})";
  for (const auto& [decimals, rounded] : {std::pair(-1, 120.0f), {0, 123.0f}, {2, 123.46f}}) {
    const std::string folder = NewFolder();
    Request(folder, "k",
            absl::Substitute(kInfo, R"({"tensor_name": "x", "data_type": "float32", "shape": [1]})",
                             R"({"tensor_name": "y", "data_type": "float32", "shape": [1]})",
                             decimals));
    ASSERT_THAT(Build(folder, "k").err, HasSubstr("kernels: 1"));
    float x = 123.456f, y = 0;
    Launch(folder, "k", {&x, &y});
    EXPECT_FLOAT_EQ(y, rounded);
  }
}

TEST(Library, EndsTheJobAtAnIndexOutOfRange) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const char* result : {"Gather(x, i)", "ScatterAdd(x, i, x)"}) {
    const std::string folder =
        Built(absl::StrCat("graph g(x: float32[2], i: int64[2]) { return ", result, " }"));
    float x[2] = {}, y[2];
    int64_t indices[] = {0, 2};
    EXPECT_EXIT(Launch(folder, "k", {x, indices, y}), testing::ExitedWithCode(1),
                "kiln: kernel k: .*out of range");
  }
}

TEST(Library, NeedsOnlyTheCLibraryAndIsPrivate) {
  const std::string library = Built(kSmall) + "/k.so";
  EXPECT_THAT(harness::ReadFile(library),
              AllOf(HasSubstr("libc.so"), Not(HasSubstr("libstdc++")), Not(HasSubstr("libabsl"))));
  EXPECT_EQ(fs::status(library).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Batch, IsFetchedTogetherAndCompiledOnce) {
  harness::TestServer server;
  for (const char* counts : {"compiles: 2, hits: 0", "compiles: 0, hits: 2"}) {
    const std::string folder = NewFolder();
    Request(folder, "a", InfoOf(kSmall));
    Request(folder, "b", InfoOf("graph g(x: float32[8]) { return Exp(x) }"));
    EXPECT_THAT(Build(folder, "a", {"KILN_SERVER=" + server.address()}).err, HasSubstr(counts));
  }
}

TEST(Batch, FailsOnlyTheKernelsThatAreBad) {
  const std::string folder = NewFolder(), longest(240, 'k');
  Request(folder, longest, InfoOf(kSmall));
  Request(folder, "cut", InfoOf(kSmall).substr(0, 50));
  Request(folder, "symbolic", InfoOf("graph g(x: float32[n]) { return Exp(x) }"));
  Request(folder, "a\"b", InfoOf(kSmall));
  EXPECT_THAT(Build(folder, "cut").err, HasSubstr("cut.info: "));
  EXPECT_EQ(Check(folder, longest), absl::OkStatus());
  EXPECT_THAT(Build(folder, "symbolic").err, HasSubstr("unknown sizes"));
  EXPECT_THAT(Build(folder, "a\"b").err, HasSubstr("a kernel's name is"));
  EXPECT_EQ(Build(folder, "cut").exit_code, 1);
  EXPECT_EQ(Build(folder, longest).exit_code, 0);
}

constexpr char kCompileInWorkers[] = R"(
import json, multiprocessing, os, pathlib
ms = __import__("akg", fromlist=["ms"]).ms
folder = pathlib.Path(os.environ["MS_COMPILER_CACHE_PATH"], "akg_kernel_meta")
def compile(*names):
    texts = [json.dumps({**json.loads(os.environ["INFO"]), "op": name}) for name in names]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.starmap(ms.compilewithjson, [(text, "{}") for text in texts])
)";

TEST(Akg, RebuildsADamagedLibraryAndKeepsNamesInTheFolder) {
  const Outcome outcome = RunPython(absl::StrCat(kCompileInWorkers, R"(
print(compile("a", "b"))
whole = (folder / "a.so").read_bytes()
(folder / "a.so").write_bytes(whole[:100])
print(compile("a"), (folder / "a.so").read_bytes() == whole, flush=True)
compile("../c")
)"),
                                    {"INFO=" + InfoOf(kSmall)});
  EXPECT_EQ(outcome.out, "[True, True]\n[True] True\n");
  EXPECT_THAT(outcome.err, HasSubstr("'../c' cannot be the name of a kernel"));
}

TEST(Akg, WarnsOnceAndCompilesLocallyWithoutItsServer) {
  const Outcome outcome = RunPython(
      absl::StrCat(kCompileInWorkers, "print(compile('a'), compile('b'))"),
      {"INFO=" + InfoOf(kSmall), "KILN_SERVER=" + DeadAddress(), "KILN_CONNECT_TIMEOUT=50ms"});
  EXPECT_EQ(outcome.out, "[True] [True]\n");
  EXPECT_EQ(Count(outcome.err, "kiln: warning"), 1) << outcome.err;
}

TEST(Job, DoesNotStartWithoutItsServerIfToldSo) {
  const Outcome outcome = RunJob({"--server=" + DeadAddress(), "--fallback=none",
                                  "--connect-timeout=50ms", "--", "echo", "started"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome.out, "");
}

TEST(Job, GetsItsArgumentsSignalsAndExitCode) {
  const Outcome outcome = RunJob({"--", "sh", "-c", "printf '<%s>' \"$@\"; exit 7", "sh",
                                  "--a=", "", "[b,c]", "--", "--help"});
  EXPECT_EQ(outcome.out, "<--a=><><[b,c]><--><--help>");
  EXPECT_EQ(outcome.exit_code, 7);
  EXPECT_EQ(RunJob({"no-such-program"}).exit_code, 127);
  EXPECT_EQ(RunJob({"--"}).exit_code, 2);

  harness::Process job({harness::kKiln, "mindspore", "sh", "-c", "echo up; exec sleep 100"},
                       {"MS_COMPILER_CACHE_PATH=" + NewFolder()});
  ASSERT_TRUE(harness::Eventually([&] { return !job.out().empty(); }));
  EXPECT_EQ(job.Stop(SIGTERM).exit_code, 128 + SIGTERM);
}

TEST(Job, KeepsTheUsersFlags) {
  const std::string flags = JobsVariable(
      "MS_DEV_GRAPH_KERNEL_FLAGS",
      {"MS_DEV_GRAPH_KERNEL_FLAGS= --opt_level=1\t--disable_pass=a.b --dump_as_text\r\n"});
  EXPECT_THAT(flags, testing::StartsWith("--opt_level=1 --disable_pass=a.b,split.graph_kernel_"));
  EXPECT_THAT(flags, AllOf(HasSubstr(" --dump_as_text "), Not(HasSubstr("--opt_level=2"))));
  EXPECT_THAT(RunJob({"--split", "--", "printenv", "MS_DEV_GRAPH_KERNEL_FLAGS"}).out,
              AllOf(HasSubstr("--opt_level=2"), Not(HasSubstr("splitter"))));
  for (const std::string flag : {"--enable_dynamic_shape_fusion", "--kernel_generator=AKG_V2"}) {
    EXPECT_THAT(RunJob({"true"}, {"MS_DEV_GRAPH_KERNEL_FLAGS=" + flag}).err, HasSubstr(flag));
  }
}

TEST(Job, KeepsOpenMpFromSpinningUnlessToldOtherwise) {
  const auto policy = [](std::string setting) {
    return harness::Process({"/usr/bin/env", std::move(setting), harness::kKiln, "mindspore",
                             "printenv", "OMP_WAIT_POLICY"},
                            {"MS_COMPILER_CACHE_PATH=" + NewFolder()})
        .Wait()
        .out;
  };
  EXPECT_EQ(policy("--unset=OMP_WAIT_POLICY"), "passive\n");
  EXPECT_EQ(policy("OMP_WAIT_POLICY=active"), "active\n");
}

TEST(Job, KeepsTheUsersPythonPathAndItsSiteCustomize) {
  const std::string folder =
      fs::path(harness::WriteFile("sitecustomize.py", "mine = 5")).parent_path();
  EXPECT_THAT(JobsVariable("PYTHONPATH", {"PYTHONPATH=" + folder}), EndsWith("/python:" + folder));
  EXPECT_EQ(RunPython("import sitecustomize as s; print(s.mine)", {"PYTHONPATH=" + folder}).out,
            "5\n");
}

TEST(Job, HasAPrivateFolderForEachBuildAndTarget) {
  const std::string parent = NewFolder(), setting = "MS_COMPILER_CACHE_PATH=" + parent;
  const auto folder_with = [&](std::string variable) {
    return JobsVariable("MS_COMPILER_CACHE_PATH", {setting, std::move(variable)});
  };
  harness::TestServer server;
  const std::string folder = folder_with("KILN_SERVER=");
  EXPECT_EQ(fs::path(folder).parent_path(), parent);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(folder_with("KILN_SERVER="), folder);
  EXPECT_NE(folder_with("KILN_SERVER=" + server.address()), folder);
  EXPECT_THAT(folder_with("KILN_MINDSPORE_TARGET=cpu-x86-64"), HasSubstr("/kiln-cpu-x86-64-"));
  EXPECT_THAT(RunJob({"--target=ascend910b2", "--", "true"}).err, HasSubstr("this machine's CPU"));

  fs::permissions(folder, fs::perms::all);
  EXPECT_THAT(RunJob({"true"}, {setting}).err, HasSubstr("nobody else can write"));
}

}  // namespace
}  // namespace kiln::mindspore
