// The Ascend device, in this process.

#include <algorithm>
#include <numeric>
#include <thread>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "ascend_runtime/ascend_device.h"
#include "ascend_runtime/op_launcher.h"
#include "client/local_program.h"
#include "examples/transformer.h"
#include "gmock/gmock.h"
#include "proto/program.pb.h"
#include "tests/ascend/stand_in.h"
#include "tests/service/fails_with.h"

namespace kiln::harness {
namespace {

using ::absl::StatusCode;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

using Memory = std::shared_ptr<std::byte>;

constexpr std::string_view kDouble = "graph g(x: float32[n]) { return Mul(x, 2) }";
constexpr std::string_view kReused = R"("reused":true)";

class DeviceTest : public testing::Test {
 protected:
  void Reopen(const AscendDevice::Options& options) { card_ = AscendDevice::Open(options).value(); }

  absl::StatusOr<LocalProgram> Load(std::string_view text, std::string target = kChip) {
    return LocalProgram::Load(SharedServer().client(),
                              CompileFor(SharedServer(), text, std::move(target)), *card_);
  }

  Memory Put(const std::vector<float>& values) {
    Memory memory = card_->Allocate(values.size() * sizeof(float)).value();
    ABSL_EXPECT_OK(card_->CopyToDevice(memory.get(), values.data(), values.size() * sizeof(float)));
    return memory;
  }

  std::vector<float> Get(const Memory& memory, size_t count) {
    std::vector<float> values(count, -1);
    ABSL_EXPECT_OK(card_->CopyToHost(values.data(), memory.get(), count * sizeof(float)));
    ABSL_EXPECT_OK(card_->Synchronize());
    return values;
  }

  // Queues a program of one input and one output, and lets go of all but the output.
  Memory Queue(const LocalProgram& program, const std::vector<float>& input) {
    const PreparedProgram prepared = program.loaded().Prepare({{Floats(input).type()}}).value();
    const size_t bytes = prepared.workspace_bytes();
    const Memory x = Put(input), workspace = card_->Allocate(bytes).value();
    Memory y = card_->Allocate(input.size() * sizeof(float)).value();
    ABSL_EXPECT_OK(prepared.Launch({{x.get(), y.get()}}, {workspace.get(), bytes}));
    return y;
  }

  std::unique_ptr<AscendDevice> card_ = AscendDevice::Open({}).value();
  const Events events_;
};

TEST_F(DeviceTest, DescribesItsCard) {
  EXPECT_EQ(card_->properties().target, Target::kAscend910B2);
  EXPECT_EQ(card_->properties().vector_cores, 48);
  EXPECT_EQ(card_->properties().total_bytes, kCardBytes);
  EXPECT_THAT(
      AscendDevice::Open({.card = 2}),
      FailsWith(StatusCode::kNotFound,
                HasSubstr("aclrtSetDevice failed with CANN error 107001 (no such card): ")));
}

TEST_F(DeviceTest, ThePoolReusesABlockInTheOrderOfTheStream) {
  Memory first = Put({1, 2, 3});
  std::vector<float> before(3);
  ABSL_ASSERT_OK(card_->CopyToHost(before.data(), first.get(), 12));
  const std::byte* address = std::exchange(first, nullptr).get();
  const Memory second = card_->Allocate(12).value();
  EXPECT_EQ(second.get(), address);
  EXPECT_EQ(events_.Order(), "");
  EXPECT_THAT(Get(second, 3), Each(0));
  EXPECT_THAT(before, ElementsAre(1, 2, 3));
}

TEST_F(DeviceTest, AFullCardTakesBackIdleBlocksAndThenRefuses) {
  ABSL_ASSERT_OK(card_->Allocate(kCardBytes * 3 / 4));
  const Memory held = card_->Allocate(kCardBytes / 2).value();
  EXPECT_THAT(card_->Allocate(kCardBytes * 3 / 4),
              FailsWith(StatusCode::kResourceExhausted, HasSubstr("207001")));
  EXPECT_THAT(Get(Put({4}), 1), ElementsAre(4));
}

TEST_F(DeviceTest, CopiesOfAnySizePassThroughThePinnedBlock) {
  Reopen({.staging_bytes = 1000});
  for (const int count : {0, 1, 250, 251, 3333}) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), count);
    EXPECT_EQ(Get(Put(values), count), values);
  }
}

TEST_F(DeviceTest, NothingIsFreedUnderQueuedWork) {
  Reopen({.max_idle_bytes = 0, .max_executors = 1});
  const Events events;
  const Memory doubled = Queue(Load(kDouble).value(), {1, 2, 3});
  const Memory reversed = Queue(Load(CustomOpGraph("ReverseCustom", 1)).value(), {1, 2, 3});
  const Memory shorter = Queue(Load(CustomOpGraph("ReverseCustom", 1)).value(), {4, 5});
  EXPECT_EQ(events.Order(), "");
  EXPECT_THAT(Get(doubled, 3), ElementsAre(2, 4, 6));
  EXPECT_EQ(events.Order(), "LOOS");
  EXPECT_THAT(Get(reversed, 3), ElementsAre(3, 2, 1));
  EXPECT_THAT(Get(shorter, 2), ElementsAre(5, 4));
}

TEST_F(DeviceTest, BlocksAreAsManyAsTheVectorCoresAtMost) {
  const LocalProgram program = Load(kDouble).value();
  EXPECT_THAT(Get(Queue(program, std::vector<float>(1 << 20, 1)), 1 << 20), Each(2));
  EXPECT_THAT(Get(Queue(program, {1}), 1), ElementsAre(2));
  Get(Queue(program, {}), 0);
  EXPECT_EQ(events_.Count(R"("blocks":48,)"), 1);
  EXPECT_EQ(events_.Count(R"("blocks":1,)"), 1);
  EXPECT_EQ(events_.Count(R"("blocks")"), 2);
}

TEST_F(DeviceTest, AnyThreadMayUseAnyCard) {
  const std::string text = R"(graph g(x: float32[n]) {
      r: (float32[n]) = Custom(x, reg_op_name="ReverseCustom")
      return Mul(TupleGetItem(r, index=0), 2) })";
  const auto other = AscendDevice::Open({.card = 1}).value();
  const LocalProgram programs[] = {
      Load(text).value(),
      LocalProgram::Load(SharedServer().client(), CompileFor(SharedServer(), text), *other)
          .value()};
  std::vector<std::jthread> threads;
  for (const float own : {1, 2, 3, 4}) {
    threads.emplace_back([&programs, own] {
      for (int i = 0; i < 20; ++i) {
        const std::vector<Tensor> outputs =
            programs[i % 2].Run({{Floats({own, 1.0f * i})}}).value();
        EXPECT_THAT(outputs[0].As<float>(), ElementsAre(2 * i, 2 * own));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(events_.Count(R"("error")"), 0);
}

TEST_F(DeviceTest, RefusesAnotherChipsCodeBeforeCannSeesIt) {
  for (const std::string target : {"ascend910b3", "cpu-x86-64"}) {
    EXPECT_THAT(Load(kDouble, target),
                FailsWith(StatusCode::kFailedPrecondition,
                          "this ascend910b2 card cannot run code for '" + target + "'"));
  }
  EXPECT_EQ(events_.Order(), "");
}

TEST_F(DeviceTest, TakesExactlyTheWorkspaceThatItAskedFor) {
  const LocalProgram program = Load(CustomOpGraph("ReverseCustom", 1)).value();
  const PreparedProgram prepared = program.loaded().Prepare({{Floats({1, 2}).type()}}).value();
  const size_t bytes = prepared.workspace_bytes();
  ASSERT_GT(bytes, 0);
  const Memory x = Put({1, 2}), y = Put({0, 0}), workspace = card_->Allocate(bytes + 1).value();
  for (const size_t wrong : {bytes - 1, bytes + 1}) {
    EXPECT_EQ(
        prepared.Launch({{x.get(), y.get()}}, {workspace.get(), wrong}).message(),
        absl::StrCat("the workspace has ", wrong, " bytes, but the launch needs exactly ", bytes));
  }
  EXPECT_THAT(prepared.Launch({{x.get() + 4, y.get()}}, {workspace.get(), bytes}).message(),
              HasSubstr("aligned to 32 bytes"));
}

TEST(OpLauncherTest, GivesAnOpExactlyItsOwnWorkspace) {
  const npu::Cann& cann = *npu::Cann::Get().value();
  const auto stream = npu::Stream::Open(cann, 0, absl::Seconds(10)).value();
  npu::OpLauncher launcher(*stream, 1);
  const npu::OpCall call{"aclnnReverseCustom",
                         cann.FindOp("aclnnReverseCustom", /*custom_only=*/true).value(),
                         {npu::OpTensor{.shape = {9}, .strides = {1}},
                          npu::OpTensor{.shape = {9}, .strides = {1}, .written = true}}};
  const int64_t bytes = launcher.WorkspaceBytes(call).value();
  EXPECT_EQ(
      launcher.Launch(call, std::vector<void*>(2), {}).message(),
      absl::StrCat("the workspace has 0 bytes, but aclnnReverseCustom needs exactly ", bytes));
}

TEST_F(DeviceTest, KeepsTheExecutorsThatWereUsedLast) {
  Reopen({.max_executors = 2});
  const LocalProgram program = Load(CustomOpGraph("ReverseCustom", 1)).value();
  // Each output stays, so that no launch has the addresses of another.
  std::vector<Memory> outputs;
  std::string reuse;
  for (const int size : {1, 2, 1, 3, 1, 2, 2}) {
    const Events events;
    std::vector<float> values(size);
    std::iota(values.begin(), values.end(), outputs.size());
    outputs.push_back(Queue(program, values));
    std::ranges::reverse(values);
    EXPECT_EQ(Get(outputs.back(), size), values);
    reuse += events.Count(kReused) ? 'y' : 'n';
  }
  EXPECT_EQ(reuse, "nnynyny");
}

TEST_F(DeviceTest, AnOpThatCannotRepeatStartsAfreshAtEachLaunch) {
  const LocalProgram program = Load(CustomOpGraph("NegateCustom", 1)).value();
  const Memory first = Queue(program, {1, 2}), second = Queue(program, {3, 4});
  EXPECT_THAT(Get(first, 2), ElementsAre(-1, -2));
  EXPECT_THAT(Get(second, 2), ElementsAre(-3, -4));
  EXPECT_EQ(events_.Count(kReused), 0);
}

TEST_F(DeviceTest, TellsOpsOfEqualArityApart) {
  const LocalProgram add = Load(CustomOpGraph("AddCustom", 2)).value();
  const LocalProgram multiply = Load(CustomOpGraph("aclnnMulCustom", 2)).value();
  const std::vector<Tensor> inputs = {Floats({3}), Floats({2})};
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_THAT(add.Run(inputs).value()[0].As<float>(), ElementsAre(5));
    EXPECT_THAT(multiply.Run(inputs).value()[0].As<float>(), ElementsAre(6));
  }
  EXPECT_EQ(events_.Count(kReused), 2);
}

TEST_F(DeviceTest, AClientsNameReachesOnlyInstalledOps) {
  for (const std::string name : {"Missing", "Matmul", "Finalize"}) {
    EXPECT_THAT(Load(CustomOpGraph(name, 2)),
                FailsWith(StatusCode::kFailedPrecondition,
                          AllOf(HasSubstr("the custom op aclnn" + name + " is not installed"),
                                HasSubstr("libcust_opapi.so"))));
  }
}

TEST_F(DeviceTest, ATrainingStepNeverWaitsBetweenItsLaunches) {
  Client& client = SharedServer().client();
  const Graph graph =
      TransformerStep(
          {.layers = 1, .batch = 2, .sequence = 4, .hidden = 16, .heads = 2, .classes = 5})
          .value();
  const CompiledProgram compiled = client.Compile({.graph = graph}, {.target = kChip}).value();
  std::vector<Tensor> inputs;
  for (NodeId id = 0; id < graph.input_count; ++id) {
    inputs.push_back(Tensor::Allocate(graph[id].type.tensor).value());
  }
  ABSL_ASSERT_OK(LocalProgram::Load(client, compiled, *card_).value().Run(inputs));
  EXPECT_THAT(events_.Order(), MatchesRegex("[LO]{20,}S+"));
}

}  // namespace
}  // namespace kiln::harness
