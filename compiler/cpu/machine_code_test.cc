#include "compiler/cpu/machine_code.h"

#include <cstdint>
#include <numeric>
#include <vector>

#include "compiler/cpu/testing/step_tester.h"
#include "compiler/cpu/vector_builder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/IR/Module.h"

namespace kiln::cpu {
namespace {

using ::testing::HasSubstr;
using Buffers = std::vector<llvm::Value*>;

template <typename T>
absl::Span<char> BytesOf(std::vector<T>& values) {
  return {reinterpret_cast<char*>(values.data()), values.size() * sizeof(T)};
}

class MachineCodeTest : public testing::TestWithParam<Target> {
 protected:
  // Runs `body` on items [0, items) of one buffer, and compares what it leaves there.
  template <typename T>
  void Expect(LoopBody body, int64_t items, std::vector<T> values, const std::vector<T>& expected) {
    const absl::StatusOr<MachineCode> code = CompileLoop(GetParam(), 1, body);
    ASSERT_TRUE(code.ok()) << code.status();
    EXPECT_EQ(CompileLoop(GetParam(), 1, body)->bytes, code->bytes);
    const StepCall call = {
        .code = code->bytes, .entry = code->entries[0], .buffers = {BytesOf(values)}, .end = items};
    if (RunStep(GetParam(), call)) EXPECT_EQ(values, expected);
  }

  // Adds 1 to each of 19 elements, the last of them under a mask.
  template <typename T>
  void ExpectMaskedIncrement(bool indexed) {
    constexpr int kLength = 19;
    const auto body = [&](VectorBuilder& b, const Buffers& buffers, llvm::Value* item) {
      llvm::Type* element = b.getIntNTy(8 * sizeof(T));
      llvm::Type* vector = b.VectorOf(element);
      llvm::Value* first = b.CreateMul(item, b.getInt64(b.lanes()));
      llvm::Value* positions =
          b.CreateAdd(b.Splat(first), b.CreateStepVector(b.VectorOf(DType::kInt64)));
      llvm::Value* mask = b.CreateICmpSLT(positions, b.Splat(b.getInt64(kLength)));
      llvm::Value* address = b.CreateGEP(element, buffers[0], indexed ? positions : first);
      const llvm::Align align(sizeof(T));
      llvm::Value* loaded = indexed ? b.CreateMaskedGather(vector, address, align, mask)
                                    : b.CreateMaskedLoad(vector, address, align, mask);
      llvm::Value* sum = b.CreateAdd(loaded, llvm::ConstantInt::get(vector, 1));
      indexed ? b.CreateMaskedScatter(sum, address, align, mask)
              : b.CreateMaskedStore(sum, address, align, mask);
    };
    std::vector<T> values(32, 7);
    std::vector<T> expected = values;
    std::iota(values.begin(), values.begin() + kLength, 0);
    std::iota(expected.begin(), expected.begin() + kLength, 1);
    Expect(body, 32 / VectorLanes(GetParam()), values, expected);
  }
};

TEST_P(MachineCodeTest, MaskedAccessesWorkAtEveryWidth) {
  for (const bool indexed : {false, true}) {
    ExpectMaskedIncrement<int8_t>(indexed);
    ExpectMaskedIncrement<int16_t>(indexed);
    ExpectMaskedIncrement<int32_t>(indexed);
    ExpectMaskedIncrement<int64_t>(indexed);
  }
}

TEST_P(MachineCodeTest, ReachesConstantsSeveralPagesAway) {
  std::vector<uint32_t> squares(6000);
  for (uint32_t i = 0; i < squares.size(); ++i) squares[i] = i * i;
  const auto body = [&](VectorBuilder& b, const Buffers& buffers, llvm::Value* item) {
    llvm::Type* word = b.getInt32Ty();
    const auto look_up = [&](llvm::Value* index) {
      llvm::Constant* table = llvm::ConstantDataArray::get(b.getContext(), squares);
      auto* global = new llvm::GlobalVariable(*b.GetInsertBlock()->getModule(), table->getType(),
                                              true, llvm::GlobalValue::PrivateLinkage, table);
      return b.CreateLoad(word, b.CreateGEP(word, global, index));
    };
    llvm::Value* address = b.CreateGEP(word, buffers[0], item);
    b.CreateStore(look_up(look_up(b.CreateLoad(word, address))), address);
  };
  Expect<uint32_t>(body, 3, {2, 3, 70}, {16, 81, 24010000});
}

TEST_P(MachineCodeTest, LargeFramesNeedNoProbeFunction) {
  const auto body = [](VectorBuilder& b, const Buffers& buffers, llvm::Value* item) {
    llvm::Type* word = b.getInt32Ty();
    llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->front();
    llvm::Value* frame =
        new llvm::AllocaInst(llvm::ArrayType::get(word, 100000), 0, "", entry.begin());
    llvm::Value* index = b.CreateLoad(word, buffers[0]);
    b.CreateStore(b.getInt32(42), b.CreateGEP(word, frame, index));
    b.CreateStore(b.CreateLoad(word, b.CreateConstGEP1_64(word, frame, 99999)), buffers[0]);
  };
  Expect<int32_t>(body, 1, {99999}, {42});
}

TEST_P(MachineCodeTest, RefusesALibraryCall) {
  const auto body = [](VectorBuilder& b, const Buffers& buffers, llvm::Value* item) {
    llvm::Value* x = b.CreateLoad(b.getFloatTy(), buffers[0]);
    b.CreateStore(b.CreateUnaryIntrinsic(llvm::Intrinsic::exp, x), buffers[0]);
  };
  EXPECT_THAT(CompileLoop(GetParam(), 1, body).status().message(), HasSubstr("would call expf"));
}

INSTANTIATE_TEST_SUITE_P(, MachineCodeTest, testing::ValuesIn(kAllTargets));

TEST(EmulatorTest, ReportsAnOverrun) {
  const auto body = [](VectorBuilder& b, const Buffers& buffers, llvm::Value* item) {
    b.CreateStore(b.getInt8(1), b.CreatePtrAdd(buffers[0], item));
  };
  const absl::StatusOr<MachineCode> code = CompileLoop(Target::kAarch64, 1, body);
  ASSERT_TRUE(code.ok());
  std::vector<char> buffer(5);
  EXPECT_THAT(RunOnAarch64({.code = code->bytes, .buffers = {BytesOf(buffer)}, .end = 6})
                  .status()
                  .message(),
              HasSubstr("crashed"));
}

}  // namespace
}  // namespace kiln::cpu
