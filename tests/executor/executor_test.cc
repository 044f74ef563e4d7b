#include <signal.h>

#include <filesystem>
#include <future>

#include "absl/status/status_matchers.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/local_program.h"
#include "client/npy.h"
#include "client/session.h"
#include "gmock/gmock.h"
#include "server/cache/cache.h"
#include "tensor/target.h"
#include "tests/harness/test_server.h"

namespace kiln::harness {
namespace {

namespace fs = std::filesystem;
using ::absl::StatusCode;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

MATCHER_P2(Fails, code, message, "") {
  *result_listener << arg.status();
  return arg.status().code() == code && absl::StrContains(arg.status().message(), message);
}

constexpr std::string_view kStep = R"(
    graph step(x: float32[n], w: float32[n]) {
      y = Add(x, w)
      update w = Mul(w, 2)
      return y
    })";

// Takes long enough to be caught in the middle of many repeats.
constexpr std::string_view kSlow = "graph slow(x: float32[n]) { y = Exp(x)\n return y }";

Tensor Floats(const std::vector<float>& values) {
  const Tensor tensor = Tensor::Allocate({.shape = {values.size()}}).value();
  std::ranges::copy(values, tensor.As<float>().begin());
  return tensor;
}

Tensor Zeros(int64_t size) { return Tensor::Allocate({.shape = {size}}).value(); }

absl::StatusOr<std::unique_ptr<Session>> Open(TestServer& server, std::string_view text,
                                              CompileOptions options = {}) {
  return Session::Open(server.client().connection(),
                       server.client().Compile(ModelOf(text), options).value());
}

std::vector<pid_t> ExecutorsOf(TestServer& server) {
  std::vector<pid_t> children = ChildrenOf(server.process().pid());
  std::erase_if(children, [](pid_t pid) {
    return ReadFile(absl::StrCat("/proc/", pid, "/comm")) != "kiln-executor\n";
  });
  return children;
}

TEST(SessionTest, InputsStayResidentAcrossLaunchesAndErrors) {
  TestServer server;
  const auto session = Open(server, kStep).value();
  ABSL_ASSERT_OK(session->Upload(1, Floats({1, 2})));
  EXPECT_THAT(session->Launch(),
              Fails(StatusCode::kFailedPrecondition, "input 'x' was not uploaded"));
  ABSL_ASSERT_OK(session->Upload(0, Floats({10, 20})));
  EXPECT_THAT(session->Launch().value().outputs[0].As<float>(), ElementsAre(11, 22));

  ABSL_ASSERT_OK(session->Upload(0, Floats({1, 2, 3})));
  EXPECT_THAT(session->Launch(),
              Fails(StatusCode::kInvalidArgument, "n is 3 by dimension 0 of input 'x'"));
  ABSL_ASSERT_OK(session->Upload(0, Floats({100, 200})));
  const Session::Results results = session->Launch(2).value();
  EXPECT_THAT(results.outputs[0].As<float>(), ElementsAre(104, 208));
  EXPECT_THAT(results.updated_inputs.at(1).As<float>(), ElementsAre(8, 16));
  EXPECT_THAT(session->Launch(1, Session::Download::kOutputs).value().updated_inputs, IsEmpty());
  EXPECT_THAT(session->Launch(-1), Fails(StatusCode::kInvalidArgument, "repeat is -1"));
}

TEST(SessionTest, AgreesWithAnInProcessLoadAtAnySize) {
  TestServer server;
  const CompiledProgram program = server.client().Compile(ModelOf(kStep)).value();
  const auto session = Session::Open(server.client().connection(), program).value();
  const LocalProgram local = LocalProgram::Load(server.client(), program).value();
  // The largest passes the 4 MiB that gRPC allows a message by default.
  for (const int size : {0, 1, 1'100'001, 5}) {
    const std::vector<Tensor> inputs = {Zeros(size), Zeros(size)};
    for (int i = 0; i < size; ++i) inputs[0].As<float>()[i] = i, inputs[1].As<float>()[i] = i % 7;
    for (const int i : {0, 1}) ABSL_ASSERT_OK(session->Upload(i, inputs[i]));
    const Session::Results remote = session->Launch().value();
    EXPECT_TRUE(local.Run(inputs).value()[0].bytes() == remote.outputs[0].bytes());
    EXPECT_TRUE(inputs[1].bytes() == remote.updated_inputs.at(1).bytes());
    for (int i = 0; i < size; i += 1000) ASSERT_EQ(remote.outputs[0].GetReal(i), i + i % 7);
  }
}

TEST(SessionTest, PackedWeightsCanBeReadAndReplaced) {
  TestServer server;
  const auto filled = [](Shape shape, float value) {
    const Tensor tensor = Tensor::Allocate({.shape = std::move(shape)}).value();
    std::ranges::fill(tensor.As<float>(), value);
    return tensor;
  };
  Model model = ModelOf("graph g(x: float32[n,32], w: float32[32,128]) { return MatMul(x, w) }");
  model.weights = {filled({32, 128}, 1)};
  const auto session =
      Session::Open(server.client().connection(), server.client().Compile(model).value()).value();
  EXPECT_EQ(session->ReadWeight(0).value().GetReal(5), 1);
  for (const int rows : {1, 9}) {
    ABSL_ASSERT_OK(session->Upload(0, filled({rows, 32}, 2)));
    EXPECT_THAT(session->Launch().value().outputs[0].As<float>(), testing::Each(64));
  }
  ABSL_ASSERT_OK(session->Upload(1, filled({32, 128}, 3)));
  EXPECT_THAT(session->Launch().value().outputs[0].As<float>(), testing::Each(192));
  EXPECT_EQ(session->ReadWeight(0).value().GetReal(5), 3);
  EXPECT_THAT(session->ReadWeight(1), Fails(StatusCode::kInvalidArgument, "no weight 1"));
}

TEST(SessionTest, AnIndexOutOfRangeLeavesTheSessionUsable) {
  TestServer server;
  const auto session =
      Open(server, "graph g(x: float32[3], i: int32[1]) { y = Gather(x, i, axis=0)\n return y }")
          .value();
  const Tensor index = Tensor::Allocate({DType::kInt32, {1}}).value();
  ABSL_ASSERT_OK(session->Upload(0, Floats({5, 6, 7})));
  index.SetInteger(0, 3);
  ABSL_ASSERT_OK(session->Upload(1, index));
  EXPECT_THAT(session->Launch(), Fails(StatusCode::kOutOfRange, "an index is out of range"));
  index.SetInteger(0, 2);
  ABSL_ASSERT_OK(session->Upload(1, index));
  EXPECT_THAT(session->Launch().value().outputs[0].As<float>(), ElementsAre(7));
}

TEST(SessionTest, AKilledExecutorCostsItsSessionOnly) {
  TestServer server;
  const auto victim = Open(server, kSlow).value();
  const pid_t executor = ExecutorsOf(server).at(0);
  const auto bystander = Open(server, kSlow).value();
  ABSL_ASSERT_OK(bystander->Upload(0, Floats({0})));
  ABSL_ASSERT_OK(victim->Upload(0, Zeros(1 << 20)));
  ABSL_ASSERT_OK(victim->Launch());
  auto launch = std::async(std::launch::async, [&] { return victim->Launch(1'000'000); });
  kill(executor, SIGKILL);
  EXPECT_THAT(launch.get(), Fails(StatusCode::kAborted, "the executor was killed by signal 9"));
  EXPECT_THAT(victim->Launch(), Fails(StatusCode::kAborted, "nothing was retried"));
  EXPECT_THAT(bystander->Launch().value().outputs[0].As<float>(), ElementsAre(1));
}

TEST(SessionTest, AnExecutorEndsWithItsSessionOrItsServer) {
  TestServer server;
  for (const int stop : {0, SIGKILL}) {
    const auto session = Open(server, kSlow).value();
    const pid_t executor = ExecutorsOf(server).at(0);
    ABSL_ASSERT_OK(session->Upload(0, Zeros(1 << 20)));
    ABSL_ASSERT_OK(session->Launch());
    auto launch = std::async(std::launch::async, [&] { return session->Launch(1'000'000); });
    launch.wait_for(std::chrono::milliseconds(20));
    stop == 0 ? session->Cancel() : static_cast<void>(server.process().Stop(stop));
    EXPECT_FALSE(launch.get().ok());
    EXPECT_TRUE(Eventually([&] { return !IsRunning(executor); }));
    if (stop == 0) ASSERT_TRUE(Eventually([&] { return ExecutorsOf(server).size() == 1; }));
  }
}

TEST(SessionTest, LimitsAreRefusedByNameAndFreedWithTheSession) {
  TestServer server({"--executor-memory=1MiB", "--max-sessions=2"});
  auto first = Open(server, kSlow).value();
  EXPECT_THAT(
      first->Prepare(std::vector{TensorType{.shape = {int64_t{1} << 40}}}),
      Fails(StatusCode::kResourceExhausted, "8TiB, but the server has --executor-memory=1MiB"));
  ABSL_ASSERT_OK(first->Upload(0, Zeros(80'000)));
  ABSL_ASSERT_OK(first->Launch());
  const auto second = Open(server, kSlow).value();
  EXPECT_THAT(Open(server, kSlow), Fails(StatusCode::kResourceExhausted, "--max-sessions=2"));
  ABSL_ASSERT_OK(second->Upload(0, Zeros(80'000)));
  EXPECT_THAT(second->Launch(), Fails(StatusCode::kResourceExhausted, "output 0 needs"));
  first.reset();
  ABSL_EXPECT_OK(second->Launch());

  const auto third = Open(server, kSlow).value();
  third->Upload(0, Zeros(1 << 21)).IgnoreError();
  EXPECT_THAT(third->Launch(), Fails(StatusCode::kResourceExhausted, "input 'x' needs 8MiB"));
}

TEST(SessionTest, ALaunchHasADeadline) {
  TestServer server({"--launch-timeout=2s"});
  const auto session = Open(server, kSlow).value();
  kill(ExecutorsOf(server).at(0), SIGSTOP);
  ABSL_ASSERT_OK(session->Upload(0, Zeros(1)));
  EXPECT_THAT(session->Launch(), Fails(StatusCode::kDeadlineExceeded, "--launch-timeout=2s"));
}

TEST(SessionTest, RefusesForeignTargetsAndUnknownKeys) {
  TestServer server;
  const std::string foreign = HostTarget() == Target::kAarch64 ? "cpu-avx2" : "cpu-aarch64";
  EXPECT_THAT(Open(server, kSlow, {.target = foreign}),
              Fails(StatusCode::kFailedPrecondition, "cannot run a program for " + foreign));
  EXPECT_THAT(Session::Open(server.client().connection(), {.key = std::string(64, '0')}),
              Fails(StatusCode::kNotFound, "compile it again"));
}

TEST(SessionTest, WorksWithStockGrpcurl) {
  TestServer server;
  const std::string key = server.client().Compile(ModelOf(kSlow)).value().key;
  const auto call = [&](std::string_view requests) {
    const std::string data = absl::StrReplaceAll(
        requests, {{"LOAD", absl::StrCat(R"({"load": {"key": ")", key, "\"}}")},
                   {"TYPE", R"("type": {"dtype": "FLOAT32", "shape": ["1"]})"}});
    const Outcome outcome = Process({getenv("GRPCURL"), "-plaintext", "-d", data, server.address(),
                                     "kiln.v1.Executor/Session"})
                                .Wait();
    return outcome.out + outcome.err;
  };
  // Exp(0) is 1, whose bytes are 00 00 80 3f.
  EXPECT_THAT(call(R"(LOAD {"upload": {"inputs": [{TYPE, "data": "AAAA"}]}} {"launch": {}}
                      {"launch": {"inputs": [{"data": "AA=="}], "workspace_bytes": 7}} {"launch": {}})"),
              AllOf(HasSubstr("has only 3 of its 4 bytes"),
                    HasSubstr("is 7, but the launch needs exactly"), HasSubstr("AACAPw==")));
  EXPECT_THAT(call(R"({"launch": {}})"), HasSubstr("starts with `load`"));
  EXPECT_THAT(call("LOAD LOAD"), HasSubstr("after `load` come only"));
  EXPECT_THAT(call(R"(LOAD {"upload": {"inputs": [{"index": -1}]}})"), HasSubstr("no input -1"));
  EXPECT_THAT(call(R"(LOAD {"upload": {"inputs": [{"data": "AA=="}]}})"), HasSubstr("has no type"));
  EXPECT_THAT(call(R"(LOAD {"upload": {"inputs": [{TYPE, "data": "AAAAAAA="}]}})"),
              HasSubstr("of 4 bytes, but 5 were sent"));
}

void RunPython(const std::string& script, const std::string& folder) {
  const Outcome outcome =
      Process({getenv("PYTHON"), "-c", "import os, sys; os.chdir(sys.argv[1])\n" + script, folder})
          .Wait();
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
}

TEST(NpyTest, ReadsEveryFormAndWritesWhatNumPyDoes) {
  const std::string folder = NewFolder();
  RunPython(R"(
import itertools, ml_dtypes, numpy as np
types = [*"? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8".split(), ml_dtypes.bfloat16]
forms = itertools.product(types, [(), (0, 2), (5,), (2, 3, 4)], "CF", "<>")
for i, (dtype, shape, order, endian) in enumerate(forms):
    array = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype)
    np.save(f"{i}.plain.npy", array)
    stored = array.dtype if dtype is ml_dtypes.bfloat16 else array.dtype.newbyteorder(endian)
    with open(f"{i}.npy", "wb") as file:
        np.lib.format.write_array(file, array.astype(stored, order=order), (i % 3 + 1, 0))
)",
            folder);
  for (int i = 0; i < 14 * 16; ++i) {
    const std::string stem = absl::StrCat(folder, "/", i);
    const absl::StatusOr<Tensor> tensor = ReadNpy(stem + ".npy");
    ABSL_ASSERT_OK(tensor);
    ASSERT_EQ(ReadNpy(stem + ".plain.npy").value().bytes(), tensor->bytes()) << i;
    ABSL_ASSERT_OK(WriteNpy(stem + ".ours.npy", *tensor));
  }
  RunPython(R"(
import numpy as np
for i in range(14 * 16):
    ours, plain = np.load(f"{i}.ours.npy"), np.load(f"{i}.plain.npy")
    assert (ours.dtype, ours.shape, ours.tobytes()) == (plain.dtype, plain.shape, plain.tobytes()), i
)",
            folder);
}

TEST(NpyTest, ExplainsBadFiles) {
  const auto with_header = [](std::string_view text) {
    return absl::StrCat("\x93NUMPY\x01", std::string{0, static_cast<char>(text.size()), 0}, text);
  };
  const std::pair<std::string, const char*> kCases[] = {
      {"", "not a .npy file"},
      {"PK\x03\x04", ".npz"},
      {"\x93NUMPY\x09", "version 9"},
      {"\x93NUMPY\x01 \x7f", "ends in its header"},
      {with_header("{'descr': '|O', 'fortran_order': False, 'shape': ()}"),
       "'|O' is not supported"},
      {with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"), "no valid 'shape'"},
      {with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}") + "abc",
       "needs 8 bytes, but the file has only 3"},
  };
  for (const auto& [content, error] : kCases) {
    EXPECT_THAT(ReadNpy(WriteFile("bad.npy", content)).status().message(),
                AllOf(HasSubstr("bad.npy: "), HasSubstr(error)));
  }
}

std::string InputOption(std::string_view name, const Tensor& tensor) {
  const std::string path = NewFolder() + "/a=b.npy";
  ABSL_EXPECT_OK(WriteNpy(path, tensor));
  return absl::StrCat("--input=", name, "=", path);
}

TEST(RunCommandTest, RunsChecksAndTimesOnAnEmbeddedServer) {
  const std::string out = NewFolder() + "/new";
  const std::vector<std::string> arguments = {"run",
                                              WriteFile("step.kiln", kStep),
                                              InputOption("w", Floats({1, 2, 3})),
                                              "--random-inputs",
                                              "--check",
                                              "--repeat=5",
                                              "--out=" + out,
                                              "--cache-dir=" + NewFolder()};
  for (const char* cache : {"miss", "hit"}) {
    const Outcome outcome = RunKiln(arguments);
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr(cache), HasSubstr("output y: float32[3]"),
                                   HasSubstr("check passed"), HasSubstr("5 launches: median")));
    EXPECT_THAT(ReadNpy(out + "/w.npy").value().As<float>(), ElementsAre(2, 4, 6));
  }
}

TEST(RunCommandTest, CheckFailsOnAWrongKernel) {
  const std::string cache = NewFolder();
  const auto run = [&](std::string_view op) {
    const std::string text = absl::StrCat("graph(x: float32[2]) { y = ", op, "(x)\n return y }");
    return RunKiln({"run", WriteFile("op.kiln", text), InputOption("x", Floats({-1, 2})), "--check",
                    "--cache-dir=" + cache});
  };
  const auto key_of = [&](std::string_view op) {
    const Outcome outcome = run(op);
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    const std::vector<std::string> words = absl::StrSplit(outcome.out, ' ', absl::SkipEmpty());
    return Key::FromHex(std::ranges::find(words, "miss")[1]).value();
  };
  const Key neg = key_of("Neg"), abs = key_of("Abs");
  {
    Cache forger({.dir = cache});
    forger.Put(neg, forger.Get(abs));
  }
  const Outcome outcome = run("Neg");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("check FAILED"));
  EXPECT_THAT(outcome.err, HasSubstr("differ from the reference"));
}

TEST(RunCommandTest, AScalarMayHaveRankZeroOrOne) {
  const Outcome outcome = RunKiln(
      {"run", WriteFile("scalars.kiln", "graph(a: float32, b: float32[1]) { return Add(a, b) }"),
       InputOption("a", Floats({3})), InputOption("b", Tensor::Allocate({}).value()),
       "--cache-dir=" + NewFolder()});
  EXPECT_THAT(outcome.out, HasSubstr("float32[1] = [3]")) << outcome.err;
}

TEST(RunCommandTest, NamesCannotEscapeOrCollide) {
  const std::string file = WriteFile("names.textproto", R"(
      inputs { name: "x" type { dtype: FLOAT32 shape: "2" } }
      nodes { name: "y" op: "Neg" operands: "x" }
      outputs { value: "y" name: "../up" }
      outputs { value: "x" name: ".._up" })");
  const std::string folder = NewFolder();
  const Outcome outcome =
      RunKiln({"run", file, InputOption("x", Floats({1, 2})), "--out=" + folder + "/out"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_FALSE(fs::exists(folder + "/up.npy"));
  EXPECT_THAT(ReadNpy(folder + "/out/.._up.npy").value().As<float>(), ElementsAre(1, 2));
  EXPECT_THAT(ReadNpy(folder + "/out/.._up_2.npy").value().As<float>(), ElementsAre(-1, -2));
}

TEST(RunCommandTest, ErrorsUseTheUsersNames) {
  TestServer server;
  const std::string file = WriteFile("step.kiln", kStep), x = InputOption("x", Zeros(2));
  const std::pair<std::vector<std::string>, const char*> kCases[] = {
      {{x}, "step.kiln: input 'w', a float32[n], has no value"},
      {{x, x}, "given twice"},
      {{"--input=z=z.npy"}, "one of the inputs (x, w)"},
      {{x, InputOption("w", Zeros(3))}, "input 'w' is float32[3], but the graph takes float32[n]"},
      {{"--random-inputs", "--dim=m=1"}, "one of the symbols (n)"},
      {{"--random-inputs", x, "--dim=n=5"}, "n is already 2"},
      {{"--random-inputs", "--dim=n=10000000000000"}, "--executor-memory"},
      {{"--random-inputs", "--target=ascend910b2"},
       "the executor cannot run ascend910b2; it offers"},
  };
  for (auto [arguments, error] : kCases) {
    arguments.insert(arguments.begin(), {"run", file, "--server=" + server.address()});
    const Outcome outcome = RunKiln(arguments);
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_THAT(outcome.err, HasSubstr(error));
  }
}

}  // namespace
}  // namespace kiln::harness
