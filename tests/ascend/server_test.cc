// Cards behind the real server and the real command.

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "client/session.h"
#include "gmock/gmock.h"
#include "tests/ascend/stand_in.h"
#include "tests/service/fails_with.h"

namespace kiln::harness {
namespace {

namespace fs = std::filesystem;
using ::absl::StatusCode;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kStep = R"(
    graph step(x: float32[n], w: float32[n]) {
      y = Add(x, w)
      update w = Mul(w, 2)
      return y
    })";

std::unique_ptr<Session> Open(TestServer& server, std::string_view text,
                              const std::vector<Tensor>& inputs) {
  auto session = Session::Open(server.client().connection(), CompileFor(server, text)).value();
  for (int i = 0; i < inputs.size(); ++i) ABSL_EXPECT_OK(session->Upload(i, inputs[i]));
  return session;
}

std::unique_ptr<Session> OpenStep() {
  return Open(SharedServer(), kStep, {Floats({10, 20}), Floats({1, 2})});
}

Outcome RunGraph(std::string_view text, std::vector<std::string> more,
                 std::vector<std::string> environment = {}) {
  more.insert(more.begin(), {"run", WriteFile("g.kiln", text), "--random-inputs"});
  return RunKiln(more, environment);
}

TEST(CardSessionTest, InputsStayOnTheCardAndNothingIsLeftOnIt) {
  auto session = OpenStep();
  const Events events;
  ABSL_ASSERT_OK(session->Launch(2, Session::Download::kNothing));
  ABSL_ASSERT_OK(session->Upload(0, Floats({1, 2, 3})));
  EXPECT_THAT(session->Launch(), FailsWith(StatusCode::kInvalidArgument, HasSubstr("n is 3")));
  ABSL_ASSERT_OK(session->Upload(0, Floats({100, 200})));
  const Session::Results results = session->Launch().value();
  EXPECT_THAT(results.outputs[0].As<float>(), ElementsAre(104, 208));
  EXPECT_THAT(results.updated_inputs.at(1).As<float>(), ElementsAre(8, 16));

  for (const int input : {0, 1}) ABSL_ASSERT_OK(session->Upload(input, Floats({1, 2, 3})));
  EXPECT_THAT(session->Launch().value().outputs[0].As<float>(), ElementsAre(2, 4, 6));
  session.reset();
  EXPECT_EQ(events.Count(R"("leaks":{})"), 1);
  EXPECT_THAT(ReadFile(absl::StrCat("/proc/", SharedServer().process().pid(), "/maps")),
              AllOf(HasSubstr("libc.so"), Not(HasSubstr("libacl"))));
}

TEST(CardSessionTest, AFaultCostsOneSession) {
  const auto bystander = OpenStep();
  ABSL_ASSERT_OK(bystander->Launch());
  for (const auto& [fault, code, text] :
       {std::tuple("core", StatusCode::kAborted, "507035"),
        std::tuple("timeout", StatusCode::kDeadlineExceeded, "507046")}) {
    const auto victim = OpenStep();
    InjectFault(fault);
    const auto ended = FailsWith(code, AllOf(HasSubstr(text), HasSubstr("tensors are gone")));
    EXPECT_THAT(victim->Launch(), ended);
    EXPECT_THAT(victim->Launch(), ended);
    EXPECT_THAT(OpenStep()->Launch().value().outputs[0].As<float>(), ElementsAre(11, 22));
  }
  const auto victim = OpenStep();
  InjectFault("out-of-memory");
  EXPECT_THAT(victim->Launch(), FailsWith(StatusCode::kResourceExhausted, HasSubstr("207001")));
  EXPECT_THAT(bystander->Launch().value().outputs[0].As<float>(), ElementsAre(12, 24));
}

// Each of these sessions takes over half of a card.
absl::StatusOr<std::unique_ptr<Session>> FillCard(TestServer& server) {
  auto session = Open(server, CustomOpGraph("NegateCustom", 1),
                      {Tensor::Allocate({.shape = {kCardBytes / 16}}).value()});
  if (const auto launched = session->Launch(1, Session::Download::kNothing); !launched.ok()) {
    return launched.status();
  }
  return session;
}

TEST(CardSessionTest, SessionsSpreadOverTheCardsWithinTheirMemory) {
  auto first = FillCard(SharedServer()).value();
  const auto second = FillCard(SharedServer()).value();
  EXPECT_THAT(FillCard(SharedServer()),
              FailsWith(StatusCode::kResourceExhausted, HasSubstr("has room for 36MiB")));
  first.reset();
  ABSL_EXPECT_OK(FillCard(SharedServer()));
}

TEST(CardSessionTest, DevicesNarrowsTheCards) {
  TestServer server({"--devices=1,1"});
  const auto only = FillCard(server).value();
  EXPECT_THAT(FillCard(server), FailsWith(StatusCode::kResourceExhausted, HasSubstr("card 1 has")));

  const Outcome absent = RunKiln({"serve", "--listen=127.0.0.1:0", "--devices=0,2"});
  EXPECT_EQ(absent.exit_code, 1);
  EXPECT_THAT(absent.err, HasSubstr("card 2: CANN finds only 2"));
  EXPECT_EQ(RunKiln({"serve", "--listen=127.0.0.1:0", "--devices=0,x"}).exit_code, 2);
}

TEST(CardSessionTest, AProgramRunsOnItsOwnChipOrNowhere) {
  TestServer& server = SharedServer();
  EXPECT_THAT(Session::Open(server.client().connection(), CompileFor(server, kStep, "ascend910b3")),
              FailsWith(StatusCode::kFailedPrecondition, HasSubstr("it has no such card")));
  EXPECT_THAT(ChooseExecutorTarget(server.client().connection(), "ascend910b3"),
              FailsWith(StatusCode::kFailedPrecondition, HasSubstr(kChip)));
}

TEST(CardCommandTest, SaysWhatIsWrongWithCann) {
  const fs::path home = NewFolder();
  const auto refusal = [&] {
    const Outcome outcome =
        RunGraph(kStep, {"--target=ascend910b2"}, {"ASCEND_HOME_PATH=" + home.string()});
    EXPECT_EQ(outcome.exit_code, 1);
    return outcome.err;
  };
  EXPECT_THAT(refusal(), HasSubstr("CANN is not installed"));
  // A library, but the wrong one.
  fs::create_directory(home / "lib64");
  Dl_info libc;
  ASSERT_NE(dladdr(reinterpret_cast<void*>(&getpid), &libc), 0);
  fs::create_symlink(fs::absolute(libc.dli_fname), home / "lib64/libascendcl.so");
  EXPECT_THAT(refusal(), HasSubstr("libascendcl.so lacks aclInit"));
  fs::copy_file(WriteFile("text", "not a library"), home / "lib64/libacl_rt.so");
  EXPECT_THAT(refusal(), HasSubstr("cannot load " + (home / "lib64/libacl_rt.so").string()));
}

TEST(CardCommandTest, TheCpuDoesNotStartCann) {
  const Events events;
  EXPECT_EQ(RunGraph(kStep, {}).exit_code, 0);
  EXPECT_EQ(events.Count("event"), 0);
}

TEST(CardCommandTest, CannsOpsAgreeWithTheReference) {
  const Events events;
  const Outcome outcome = RunGraph(
      R"(
      graph g(a: float32[n,5], b: float32[7,5], c: float32[2,3,5], d: float32[2,1,5,4],
              e: float32[3,0], x: float32[n,4,9,8], w: float32[6,2,3,3], i: int32[3]) {
        return MatMul(a, b, transpose_b=true), MatMul(c, c, transpose_a=true), MatMul(c, d),
            MatMul(e, e, transpose_b=true), Gather(b, i),
            Conv2D(x, w, stride=[2,1], pad_list=[0,1,2,1], group=2),
            Conv2D(x, w, dilation=2, pad_list=[1,1,2,2], group=2),
            MaxPool(x, kernel_size=[2,4], strides=[2,1], pad_mode="SAME"),
            AvgPool(x, kernel_size=3, pad_mode="SAME"),
            AvgPool(x, kernel_size=2, strides=2, pad_mode="SAME")
      })",
      {"--target=Ascend910B2", "--check", "--dim=n=2", "--server=" + SharedServer().address()});
  EXPECT_THAT(outcome.out, HasSubstr("check passed")) << outcome.err;
  for (const auto& [op, count] : {std::pair("Matmul", 2),
                                  {"BatchMatMul", 1},
                                  {"GatherV2", 3},
                                  {"Convolution", 2},
                                  {"MaxPool", 1},
                                  {"AvgPool2d", 1}}) {
    EXPECT_EQ(events.Count(absl::StrCat("\"aclnn", op, "\"")), count) << op;
  }
}

TEST(CardCommandTest, CannsGradientsAndScattersAgreeWithTheReference) {
  const Events events;
  const Outcome outcome = RunGraph(
      R"(
      graph g(x: float32[n,4,9,8], w: float32[6,2,3,3], dy: float32[n,6,4,9], line: float32[n,4,l],
              v: float32[4,2,3], table: float32[7,5], i: int64[3], rows: float32[3,5]) {
        y = AvgPool(x, kernel_size=3, strides=2, pad_list=1)
        return Conv2DBackpropInput(dy, w, stride=[2,1], pad_list=[0,1,2,1], group=2, shape=[n,4,9,8]),
            Conv2DBackpropFilter(dy, x, stride=[2,1], pad_list=[0,1,2,1], group=2, shape=[6,2,3,3]),
            ConvTranspose(line, v, stride=2, output_padding=1), MaxPool(line, kernel_size=2),
            AvgPoolGrad(x, y, y, kernel_size=3, strides=2, pad_list=1), CumSum(line, axis=2, reverse=true),
            ScatterAdd(table, i, rows), Scatter(table, i, rows), Scatter(table, i, rows, reduction="mul")
      })",
      {"--target=Ascend910B2", "--check", "--dim=n=2", "--dim=l=5",
       "--server=" + SharedServer().address()});
  EXPECT_THAT(outcome.out, HasSubstr("check passed")) << outcome.err;
  for (const auto& [op, count] : {std::pair("ConvolutionBackward", 3),
                                  {"MaxPool", 1},
                                  {"AvgPool2dBackward", 1},
                                  {"CumsumV2", 1},
                                  {"ScatterAdd", 1},
                                  {"Scatter", 2}}) {
    EXPECT_EQ(events.Count(absl::StrCat("\"aclnn", op, "\"")), count) << op;
  }
}

TEST(CardCommandTest, RefusesByNameWhatTheChipLacks) {
  for (const auto& [call, words] :
       {std::pair("LeftShift(i, i)", "cannot compute a LeftShift"),
        {"Scatter(i, i, i, reduction=\"max\")", "Scatter with the reduction max"},
        {"Conv(x, x)", "over three spatial axes"}}) {
    const Outcome outcome =
        RunGraph(absl::StrCat("graph g(i: int32[3], x: float32[1,1,2,2,2]) { return ", call, " }"),
                 {"--target=Ascend910B2", "--server=" + SharedServer().address()});
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

TEST(CustomOpTest, TakesTwelveTensors) {
  std::vector<Tensor> inputs;
  for (int i = 1; i <= 11; ++i) inputs.push_back(Floats({1, 1.0f * i}));
  const auto session = Open(SharedServer(), CustomOpGraph("WeightedSumCustom", 11), inputs);
  EXPECT_THAT(session->Launch().value().outputs[0].As<float>(), ElementsAre(66, 506));
}

TEST(CustomOpTest, FitsAmongKernelsConstantsAndUpdates) {
  const auto session = Open(SharedServer(), R"(
      graph g(x: float32[2], w: float32[2]) {
        pair: (float32[2], float32[2]) = Custom(Mul(x, 2), w, reg_op_name="SumDiffCustom")
        square: (float32[2]) = Custom(x, x, reg_op_name="MulCustom")
        more: (float32[2]) = Custom(x, float32[2]([7, 9]), reg_op_name="AddCustom")
        update w = TupleGetItem(pair, index=1)
        return square, square, more
      })",
                            {Floats({3, 4}), Floats({1, 2})});
  const Session::Results results = session->Launch().value();
  EXPECT_THAT(results.outputs[0].As<float>(), ElementsAre(9, 16));
  EXPECT_THAT(results.outputs[1].As<float>(), ElementsAre(9, 16));
  EXPECT_THAT(results.outputs[2].As<float>(), ElementsAre(10, 13));
  EXPECT_THAT(results.updated_inputs.at(1).As<float>(), ElementsAre(5, 6));
}

TEST(CustomOpTest, ComesFromWhereTheOperatorInstalledIt) {
  const std::string graph = CustomOpGraph("AddCustom", 2);
  std::vector<std::string> environment = {"ASCEND_OPP_PATH=" + NewFolder()};
  EXPECT_THAT(RunGraph(graph, {"--target=ascend910b2"}, environment).err,
              HasSubstr("aclnnAddCustom is not installed; there is no library"));
  environment.push_back(absl::StrCat("ASCEND_CUSTOM_OPP_PATH=", NewFolder(),
                                     "::", getenv("ASCEND_OPP_PATH"), "/vendors/sample"));
  EXPECT_EQ(RunGraph(graph, {"--target=ascend910b2"}, environment).exit_code, 0);
}

TEST(CustomOpTest, IsRefusedByName) {
  const auto compile = [](std::string_view name, int inputs, std::string target) {
    return SharedServer().client().Compile(ModelOf(CustomOpGraph(name, inputs)), {target});
  };
  EXPECT_THAT(
      compile("AddCustom", 2, "cpu-avx2"),
      FailsWith(StatusCode::kUnimplemented,
                HasSubstr("AddCustom is a custom op for Ascend, and cannot run on cpu-avx2")));
  EXPECT_THAT(compile("../AddCustom", 2, kChip),
              FailsWith(StatusCode::kInvalidArgument, HasSubstr("is not an identifier")));
  EXPECT_THAT(compile("AddCustom", 64, kChip),
              FailsWith(StatusCode::kInvalidArgument, HasSubstr("limit of 64")));
}

TEST(CustomOpTest, StaysItselfInTheRewrittenGraph) {
  const std::string out = NewFolder();
  const std::string file = WriteFile("g.kiln", CustomOpGraph("AddCustom", 2));
  EXPECT_THAT(RunKiln({"opt", file, "--target=ascend910b2"}).out, HasSubstr("\"AddCustom\""));
  const Outcome outcome = RunKiln({"compile", file, "--out=" + out, "--target=ascend910b2",
                                   "--server=" + SharedServer().address()});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(ReadFile(out + "/g.pbtxt"), HasSubstr("\"AddCustom\""));
}

}  // namespace
}  // namespace kiln::harness
