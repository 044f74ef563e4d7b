// These tests pin down the shape of schedules. tests/conformance checks what they compute.

#include "compiler/schedule/schedule.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln::schedule {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Kind = Instruction::Kind;

constexpr Machine kMachine{.lanes = 16,
                           .nearest_cache_bytes = 1 << 15,
                           .private_cache_bytes = 1 << 20,
                           .shared_cache_bytes = 1 << 25};

absl::StatusOr<Schedule> TryScheduling(std::string_view text, const Machine& machine = kMachine) {
  const Graph graph = Functionalize(ExpandComposites(ParseGraph(text).value()).value()).value();
  return ScheduleKernel(graph, machine);
}

Schedule ScheduleOf(std::string_view text) { return TryScheduling(text).value(); }

const LoopNest& Nest(const Schedule& schedule, int step = 0) {
  return std::get<LoopNest>(schedule.steps.at(step));
}

int Passes(const LoopNest& nest) {
  return std::ranges::count(nest.blocks, Level::kElement, &Block::level);
}

int Count(const LoopNest& nest, Op op) {
  return std::ranges::count(nest.instructions, op, &Instruction::op);
}

int Count(const LoopNest& nest, Kind kind) {
  return std::ranges::count(nest.instructions, kind, &Instruction::kind);
}

int Temporaries(const Schedule& schedule) {
  return std::ranges::count_if(schedule.buffers, [](const Buffer& buffer) {
    return buffer.kind == Buffer::Kind::kTemporary && buffer.first_use >= 0;
  });
}

TEST(ScheduleTest, ContiguousAxesBecomeOneLoop) {
  const Schedule schedule = ScheduleOf(
      "graph(x: float32[4,5,6], y: float32[120]) { return Add(Reshape(x, shape=[120]), y) }");
  ASSERT_EQ(Nest(schedule).loops.size(), 1);
  EXPECT_EQ(Nest(schedule).loops[0].extent, 120);
}

TEST(ScheduleTest, SoftmaxIsOneNestThatComputesEachExponentialOnce) {
  for (const char* shape : {"[512,1000]", "[s0,s1]", "[s0,12,s1]"}) {
    const Schedule schedule =
        ScheduleOf(absl::StrCat("graph(x: float32", shape, ") { return Softmax(x, axis=-1) }"));
    ASSERT_EQ(schedule.steps.size(), 1) << shape;
    EXPECT_EQ(Passes(Nest(schedule)), 3) << shape;
    EXPECT_EQ(Count(Nest(schedule), Op::kExp), 1) << shape;
    EXPECT_EQ(Temporaries(schedule), 0) << shape;
  }
}

TEST(ScheduleTest, ColumnSumsRideAlongWithRowReductions) {
  const Schedule schedule = ScheduleOf(R"(graph(x: float32[1024,768], dy: float32[1024,768]) {
    bias = ReduceSum(dy, axis=[0])
    scale = ReduceSum(Mul(dy, x), axis=[0])
    return bias, scale, Sub(Mul(dy, x), ReduceSum(dy, axis=[1], keep_dims=true))
  })");
  ASSERT_EQ(schedule.steps.size(), 2);
  EXPECT_EQ(Count(Nest(schedule, 0), Kind::kAccumulate), 2);
  EXPECT_EQ(Count(Nest(schedule, 1), Kind::kReduce), 2);
}

TEST(ScheduleTest, OneLongRowIsSharedAmongWorkItems) {
  const Schedule schedule =
      ScheduleOf("graph(x: float32[2,500000]) { return ReduceSum(x, axis=[0,1]) }");
  ASSERT_EQ(schedule.steps.size(), 2);
  EXPECT_GT(Nest(schedule).Items().constant(), 32);
}

TEST(ScheduleTest, ShortRowsAreVectorisedAcross) {
  const Schedule schedule = ScheduleOf("graph(x: float32[8,3,1000]) { return Softmax(x, axis=1) }");
  ASSERT_EQ(schedule.steps.size(), 1);
  EXPECT_TRUE(Nest(schedule).vectors_across_rows);
}

TEST(ScheduleTest, RowsGoInBatchesThatFitTheCache) {
  const auto batch = [](const char* shape) {
    const Schedule schedule =
        ScheduleOf(absl::StrCat("graph(x: float32", shape, ") { return Softmax(x, axis=1) }"));
    const LoopNest& nest = Nest(schedule);
    return nest.batches_rows ? nest.loops[nest.outer_loops].extent : 1;
  };
  EXPECT_EQ(batch("[1000,49]"), 16);
  EXPECT_EQ(batch("[1000,512]"), 6);
  EXPECT_EQ(batch("[1000,8192]"), 1);
  EXPECT_FALSE(batch("[s0,s1]").is_constant());
}

TEST(ScheduleTest, ReshapeSplitsLoopsInsteadOfCopying) {
  const Schedule schedule = ScheduleOf(R"(graph(x: float32[s0,4,32], bias: float32[4,1]) {
    return Exp(Reshape(Add(x, bias), shape=[s0,128]))
  })");
  EXPECT_EQ(schedule.steps.size(), 1);
}

TEST(ScheduleTest, ReshapeThatNoLoopsCanFollowGoesThroughMemory) {
  const Schedule schedule = ScheduleOf(R"(graph(x: float32[6,4], y: float32[6]) {
    return Add(Reshape(Transpose(x, perm=[1,0]), shape=[6,4]), Reshape(y, shape=[6,1]))
  })");
  EXPECT_EQ(schedule.steps.size(), 2);
}

TEST(ScheduleTest, TransposedLoadsGoThroughScratch) {
  const Schedule schedule =
      ScheduleOf("graph(x: float32[300,500]) { return Exp(Transpose(x, perm=[1,0])) }");
  EXPECT_EQ(Nest(schedule).transpositions.size(), 1);
}

TEST(ScheduleTest, ViewsOfMatMulOperandsAreStrides) {
  const Schedule schedule = ScheduleOf(R"(graph(x: float32[2,8,64], y: float32[2,4,16,8]) {
    heads = Transpose(Reshape(x, shape=[2,8,4,16]), perm=[0,2,1,3])
    return Reshape(MatMul(heads, y), shape=[8,64])
  })");
  ASSERT_EQ(schedule.steps.size(), 1);
  EXPECT_THAT(ToText(schedule), HasSubstr("b0[512*i0 + 16*i1 + 64*i2 + i3]"));
}

TEST(ScheduleTest, UpdatesAreInPlaceUnlessTheOldValueIsStillNeeded) {
  EXPECT_EQ(Temporaries(ScheduleOf("graph(x: float32[8,8]) { update x = Mul(x, 2) }")), 0);
  EXPECT_EQ(
      Temporaries(ScheduleOf("graph(x: float32[8,8]) { update x = Transpose(x, perm=[1,0]) }")), 1);
}

TEST(ScheduleTest, OnlyAProductWithOneUseIsContracted) {
  const Schedule schedule = ScheduleOf(R"(graph(x: float32[64], y: float32[64]) {
    shared = Mul(x, y)
    return Add(Add(shared, Mul(x, x)), shared)
  })");
  EXPECT_EQ(Count(Nest(schedule), Kind::kMultiplyAdd), 1);
  EXPECT_EQ(Count(Nest(schedule), Op::kMul), 1);
}

TEST(ScheduleTest, OnlyLargeUnreadOutputsStream) {
  const auto text = [](const char* shape) {
    return ToText(ScheduleOf(absl::StrCat("graph(x: float32", shape, ") { return Neg(x) }")));
  };
  EXPECT_THAT(text("[8192,8192]"), HasSubstr("streaming"));
  EXPECT_THAT(text("[64,64]"), Not(HasSubstr("streaming")));
}

TEST(ScheduleTest, ADeepChainIsCutIntoBoundedNests) {
  std::string text = "graph(v0: float32[64]) {\n";
  constexpr int kDepth = 5000;
  for (int i = 1; i <= kDepth; ++i) absl::StrAppend(&text, "v", i, " = Neg(v", i - 1, ")\n");
  const Schedule schedule = ScheduleOf(absl::StrCat(text, "return v", kDepth, " }"));
  int negations = 0;
  for (int step = 0; step < schedule.steps.size(); ++step) {
    EXPECT_LT(Nest(schedule, step).instructions.size(), 1000);
    negations += Count(Nest(schedule, step), Op::kNeg);
  }
  EXPECT_EQ(negations, kDepth);
}

TEST(ScheduleTest, RefusesAConvolutionThatTheLibraryLacks) {
  const absl::Status status =
      TryScheduling("graph(x: float64[1,1,4,4], w: float64[1,1,2,2]) { return Conv2D(x, w) }")
          .status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented);
  EXPECT_THAT(status.message(), HasSubstr("Conv2D of type float64"));
}

constexpr int kCores = 48;

Schedule OnChip(std::string_view text) {
  const Chip chip{.cores = kCores,
                  .buffer_bytes = 192 << 10,
                  .alignment_bytes = 32,
                  .max_buffers = 8,
                  .working_bytes_per_element = [](const Instruction&, DType) { return 4; }};
  return TryScheduling(text, {.chip = chip}).value();
}

TEST(ChipScheduleTest, ARowThatFitsIsLoadedOnceAndItsWeightsOncePerBlock) {
  const Schedule schedule = OnChip(
      "graph(x: float32[8192,4096], w: float32[4096]) { return Mul(Softmax(x, axis=-1), w) }");
  const LoopNest& nest = Nest(schedule);
  EXPECT_TRUE(nest.HoldsRowsOnChip());
  EXPECT_EQ(Count(nest, Kind::kLoad), 2);
  EXPECT_EQ(std::ranges::count(nest.Instructions(nest.blocks[0]), Kind::kLoad, &Instruction::kind),
            1);
}

TEST(ChipScheduleTest, ALongOrUnknownRowTakesPasses) {
  for (const char* shape : {"[64,100000]", "[s0,s1]"}) {
    const Schedule schedule =
        OnChip(absl::StrCat("graph(x: float32", shape, ") { return Softmax(x, axis=-1) }"));
    EXPECT_EQ(Passes(Nest(schedule)), 3) << shape;
  }
}

TEST(ChipScheduleTest, WorkItemsFillWholeRoundsOfTheCores) {
  const Schedule schedule = OnChip("graph(x: float32[960,512]) { return Softmax(x, axis=-1) }");
  EXPECT_EQ(Nest(schedule).Items().constant() % kCores, 0);
}

TEST(ChipScheduleTest, ColumnTotalsStayOnTheChipBesideRowReductions) {
  const Schedule schedule = OnChip(R"(graph(x: float32[8192,4096]) {
    return Softmax(x, axis=-1), ReduceSum(x, axis=0) })");
  ASSERT_EQ(schedule.steps.size(), 2);
  EXPECT_EQ(Nest(schedule).tile->groups, Dim(3 * kCores));
}

TEST(ChipScheduleTest, ATileSpansBothAxesOfATranspose) {
  const Schedule schedule =
      OnChip("graph(x: float32[70,5,90]) { return Transpose(x, perm=[2,1,0]) }");
  const LoopNest& nest = Nest(schedule);
  const int rows = nest.first_tile_loop();
  EXPECT_EQ(nest.instructions.front().index.strides[rows], 1);
  EXPECT_EQ(nest.instructions.back().index.strides[rows + 1], 1);
}

TEST(ChipScheduleTest, ANestGathersOnlySoManyBuffers) {
  const Schedule schedule = OnChip(R"(graph(x: float32[64]) {
    return Neg(x), Abs(x), Exp(x), Log(x), Sin(x), Cos(x), Erf(x), Tanh(x) })");
  EXPECT_EQ(schedule.steps.size(), 2);
}

}  // namespace
}  // namespace kiln::schedule
