// The corners of the device library.

#include "tests/ascend_sim/core/routine.h"

#include <cmath>
#include <cstring>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/self_test/fixture.h"

namespace kiln::ascend_sim {
namespace {

class RoutineTest : public testing::Test {
 protected:
  RoutineTest() { core_.Start(0); }

  static Operand Value(uint64_t bits) { return {.base = bits}; }

  // A new vector, at the start of a block.
  Operand Room(int64_t count) {
    next_ += 512;
    return {Space::kOnChip, {}, 1, next_, 0, {1, 1, count}, {0, 0, 1}};
  }
  template <typename T = float>
  Operand Put(const std::vector<T>& values) {
    const Operand view = Room(values.size());
    std::memcpy(core_.Locate(Space::kOnChip, view.base, 512), values.data(),
                values.size() * sizeof(T));
    return view;
  }
  template <typename T = float>
  std::vector<T> Get(const Operand& view, size_t count) {
    const auto* first = reinterpret_cast<T*>(core_.Locate(Space::kOnChip, view.base, 512));
    return {first, first + count};
  }
  static Operand Matrix(Operand view, int64_t rows, int64_t columns, int64_t stride) {
    return {view.space, {}, 2, view.base, 0, {1, rows, columns}, {0, stride, 1}};
  }
  static Operand Global(Operand view) {
    view.space = Space::kGlobal;
    return view;
  }

  // Gives the text of the fault, if there is one.
  std::string Run(const char* name, std::vector<Operand> operands) {
    try {
      const Routine routine = FindRoutine(name, operands.size());
      for (size_t i = 0; i < operands.size(); ++i) operands[i].type = routine.parameters[i].type;
      routine.Run(core_, operands);
      return "";
    } catch (const Failure& failure) {
      return failure.text;
    }
  }

  // Global memory is the on-chip buffer too.
  Core core_{1 << 16, [this](uint64_t at, uint64_t bytes) {
               return core_.Locate(Space::kOnChip, at, bytes);
             }};
  const Operand out_ = {Space::kOnChip, {}, 1, 0, 0, {1, 1, 4}, {0, 0, 1}};
  uint64_t next_ = 0;
};

TEST(ArithmeticTest, ExpAndLogAreThoseOfTheCLibrary) {
  Floats x = {0, -0.0f, 1, INFINITY, -INFINITY};
  for (uint64_t bits = 1; bits >> 32 == 0; bits += 99991) x.push_back(Decode(Type::kFloat, bits));
  for (const Operation operation : {Operation::kExp, Operation::kLog}) {
    Floats y = x;
    Apply(operation, y.data(), x.data(), x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      const float wanted =
          operation == Operation::kExp ? std::exp(double{x[i]}) : std::log(double{x[i]});
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(y[i]) : std::nextafter(y[i], wanted) == wanted)
          << x[i];
    }
  }
}

TEST_F(RoutineTest, AFlagIsSetOnceForEachWait) {
  core_.SetFlag(4, 1, 0);
  core_.WaitFlag(4, 1, 0);
  core_.SetFlag(4, 1, 0);
  EXPECT_THROW(core_.SetFlag(4, 1, 0), Failure);
}

TEST_F(RoutineTest, ABroadcastNeedsRowsThatStartOnBlocks) {
  const Operand packed = Matrix(Room(6), 2, 3, 3), column = Matrix(Room(2), 2, 1, 1);
  EXPECT_TRUE(
      Contains(Run("vadd_2d_float", {packed, column, packed, Room(64)}), "3 elements apart"));
}

TEST_F(RoutineTest, ALoadPadsToTheEndOfABlock) {
  const Operand source = Global(Put<int32_t>({1, 2, 3}));
  EXPECT_EQ(Run("load_gm_to_ubuf_1d_int32_t", {source, out_, Value(2), Value(9), Value(0)}), "");
  EXPECT_EQ(Get<int32_t>(out_, 9), Ints({1, 2, 3, 9, 9, 9, 9, 9, -1}));
  EXPECT_EQ(core_.counters.read_bytes, 12);
}

TEST_F(RoutineTest, AStoreCanAdd) {
  const Operand target = Put({1, 2});
  EXPECT_EQ(Run("store_ubuf_to_gm_1d_float", {Put({10, 20}), Global(target), Value(1)}), "");
  EXPECT_EQ(Get(target, 2), Floats({11, 22}));
}

TEST_F(RoutineTest, BurstsStartOnBlocks) {
  Operand scattered = Global(Room(2));
  scattered.strides[2] = 3;
  EXPECT_TRUE(
      Contains(Run("store_ubuf_to_gm_1d_float", {Put({1, 2}), scattered, Value(0)}), "bursts"));
}

TEST_F(RoutineTest, UnalignedOperandsTakeScalarCode) {
  Operand shifted = Put({0, 1, 2, 3, 4});
  shifted.offset = 1;
  EXPECT_EQ(Run("vsub_sv_1d_float", {Value(Encode(Type::kFloat, 5)), shifted, out_, Room(8)}), "");
  EXPECT_EQ(Get(out_, 4), Floats({4, 3, 2, 1}));
  EXPECT_EQ(core_.counters.scalar_elements, 4);
  EXPECT_TRUE(
      Contains(Run("vcast_float_to_half_1d_with_mode", {shifted, out_, Value(0)}), "not aligned"));
}

TEST_F(RoutineTest, ScratchIsNeededAndLost) {
  const Operand a = Put({1, 2, 3, 4}), one = Put({10}), scratch = Put<int32_t>(Ints(8));
  EXPECT_TRUE(Contains(Run("vadd_1d_float", {a, one, out_, Room(0)}), "scratch"));
  EXPECT_EQ(Run("vadd_1d_float", {a, one, out_, scratch}), "");
  EXPECT_EQ(Get(out_, 4), Floats({11, 12, 13, 14}));
  EXPECT_EQ(Get<int32_t>(scratch, 8), Ints(8, -1));
}

TEST_F(RoutineTest, CastsRoundAndSaturate) {
  const Operand reals = Put({2.5, -1.5, 1e20, NAN});
  const Ints by_mode[] = {{2, -2}, {3, -2}, {2, -2}, {3, -1}, {2, -1}};
  for (int mode = 0; mode < 5; ++mode) {
    Run("vcast_float_to_int32_t_1d_with_mode", {reals, out_, Value(mode)});
    EXPECT_EQ(Get<int32_t>(out_, 4), Ints({by_mode[mode][0], by_mode[mode][1], INT32_MAX, 0}));
  }
  // Halfway between the halves 0x6800 and 0x6801.
  const uint16_t halves[] = {0x6800, 0x6801, 0x6800, 0x6801, 0x6800, 0x6801};
  for (int mode = 0; mode < 6; ++mode) {
    Run("vcast_float_to_half_1d_with_mode", {Put({2049}), out_, Value(mode)});
    EXPECT_EQ(Get<uint16_t>(out_, 1)[0], halves[mode]) << mode;
  }
  const Operand large = Put<int32_t>({65537});
  Run("vcast_int32_t_to_int16_t_1d_with_mode", {large, out_, Value(0)});
  EXPECT_EQ(Get<int16_t>(out_, 1)[0], INT16_MAX);
  Run("vcast_int32_t_to_int16_t_1d_with_overflow", {large, out_, Room(0), Value(6)});
  EXPECT_EQ(Get<int16_t>(out_, 1)[0], 1);
}

TEST_F(RoutineTest, MasksArePackedBits) {
  const Operand mask = Room(4);
  Run("vcmps_ne_1d_float", {Put({1, 0, NAN, 0}), Value(0), mask});
  EXPECT_EQ(Get<uint8_t>(mask, 1)[0], 0xf5);
  Run("vnot_1d_bool", {mask, mask});
  Run("vsel_ss_1d_int32_t", {mask, Value(7), Value(8), out_});
  EXPECT_EQ(Get<int32_t>(out_, 4), Ints({8, 7, 8, 7}));
  Run("vcast_bool_to_float_1d_with_temp", {mask, out_, Room(24), Value(0)});
  EXPECT_EQ(Get(out_, 4), Floats({0, 1, 0, 1}));
}

TEST_F(RoutineTest, IntegersKeepTheirSigns) {
  const Operand x = Put<int32_t>({-8, 8, -1, 3});
  Run("vshrs_vs_1d_int32_t", {x, Value(1), out_});
  EXPECT_EQ(Get<int32_t>(out_, 2), Ints({-4, 4}));
  Run("vshrs_vs_1d_uint32_t", {x, Value(28), out_});
  EXPECT_EQ(Get<int32_t>(out_, 2), Ints({15, 0}));
  Run("vpow_1d_int32_t", {x, Put<int32_t>({3, -1, -3, 0}), out_});
  EXPECT_EQ(Get<int32_t>(out_, 4), Ints({-512, 0, -1, 1}));
}

TEST_F(RoutineTest, CombinesAlongAnAxis) {
  const Operand x = Matrix(Put({1, 5, 5, 0, 0, 0, 0, 0, 7, NAN, 2}), 2, 3, 8);
  const Operand column = Matrix(out_, 2, 1, 1), index = Matrix(Room(2), 2, 1, 1);
  Run("enablevc_reduce_max_ar_float", {x, column, Room(0), Value(0)});
  EXPECT_EQ(Get(out_, 1)[0], 5);
  EXPECT_TRUE(std::isnan(Get(out_, 2)[1]));
  Run("reduce_max_with_index_left_ar_float", {x, column, index, Room(0), Value(0)});
  EXPECT_EQ(Get<int32_t>(index, 2), Ints({1, 1}));
  Run("reduce_max_with_index_right_ar_float", {x, column, index, Room(0), Value(0)});
  EXPECT_EQ(Get<int32_t>(index, 2), Ints({2, 1}));
  Run("cumsum_ra_reverse_float", {x, Matrix(out_, 2, 3, 8)});
  EXPECT_EQ(Get(out_, 1)[0], 8);
}

TEST_F(RoutineTest, Rearranges) {
  const Operand x = Room(4);
  Run("arange_1d_int32_t", {x, Value(10), Value(2)});
  Run("flip_1d_int32_t", {x, out_});
  EXPECT_EQ(Get<int32_t>(out_, 4), Ints({16, 14, 12, 10}));
  Run("interleave_1d_int32_t", {x.Resized({1, 1, 2}), Put<int32_t>({1, 2}), out_});
  EXPECT_EQ(Get<int32_t>(out_, 4), Ints({10, 1, 12, 2}));
  Run("deinterleave_channel_1_from_2_channels_1d_int32_t", {x, out_.Resized({1, 1, 2})});
  EXPECT_EQ(Get<int32_t>(out_, 2), Ints({12, 16}));
  const Operand numbers = Room(4);
  Run("vgathermask_1d_int32_t", {x, Put<uint8_t>({0b1001}).Resized(x.sizes), out_, numbers});
  EXPECT_EQ(Get<int32_t>(out_, 2), Ints({10, 16}));
  EXPECT_EQ(Get<int64_t>(numbers, 1)[0], 2);
  Run("sort_with_index_1d_float", {Put({2, 3, 1}), out_, numbers, Room(0), Value(1)});
  EXPECT_EQ(Get(out_, 3), Floats({3, 2, 1}));
  EXPECT_EQ(Get<int32_t>(numbers, 3), Ints({1, 0, 2}));
  Run("gather_1d_int32_t", {x, Put<int32_t>({3, 0}), out_});
  EXPECT_EQ(Get<int32_t>(out_, 2), Ints({16, 10}));
  EXPECT_TRUE(Contains(Run("gather_1d_int32_t", {x, Put<int32_t>({4}), out_}), "index 4"));
}

}  // namespace
}  // namespace kiln::ascend_sim
