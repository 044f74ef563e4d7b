// Library steps on views with random strides, against plain loops. Elements are small integers, so
// every sum is exact.

#include <algorithm>
#include <numeric>
#include <random>

#include "gtest/gtest.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/cpu_device.h"
#include "tensor/kernel_abi.h"
#include "tensor/target.h"

namespace kiln {
namespace {

using Index = std::vector<int64_t>;

template <typename Visit>
void ForEachIndex(const Index& sizes, Visit visit) {
  if (std::ranges::count(sizes, 0) > 0) return;
  for (Index index(sizes.size());;) {
    visit(index);
    int axis = sizes.size() - 1;
    while (axis >= 0 && ++index[axis] == sizes[axis]) index[axis--] = 0;
    if (axis < 0) return;
  }
}

struct Operand {
  Index sizes, strides;
  int64_t offset = 0;
  std::vector<float> memory;

  // A dimension of one element broadcasts.
  float& operator[](const Index& index) {
    int64_t at = offset;
    for (size_t i = 0; i < sizes.size(); ++i) at += sizes[i] == 1 ? 0 : index[i] * strides[i];
    return memory[at];
  }
};

class LibraryStepTest : public testing::Test {
 protected:
  int64_t Pick(const Index& choices) { return choices[random_() % choices.size()]; }
  bool OneIn(int n) { return random_() % n == 0; }

  // Buffer 2 is the result, whose elements must not share addresses.
  Operand RandomOperand(int buffer, const Index& sizes, v1::View* view) {
    Operand operand{sizes, Index(sizes.size()), Pick({0, 3})};
    Index order(sizes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (OneIn(2)) std::ranges::shuffle(order, random_);
    const int rarity = 6 * sizes.size();
    int64_t extent = 1;
    for (const int64_t axis : order) {
      if (buffer != 2 && OneIn(rarity)) continue;
      if (OneIn(rarity)) extent += Pick({1, extent});
      const bool reversed = sizes[axis] > 0 && OneIn(2 * rarity);
      operand.strides[axis] = reversed ? -extent : extent;
      if (reversed) operand.offset += extent * (sizes[axis] - 1);
      extent *= std::max<int64_t>(sizes[axis], 1);
    }
    operand.memory.resize(extent + 3);
    for (float& element : operand.memory) element = static_cast<int>(random_() % 7) - 3;

    view->set_buffer(buffer);
    view->set_offset(std::to_string(operand.offset));
    view->mutable_type()->set_dtype(v1::FLOAT32);
    for (const int64_t size : sizes) view->mutable_type()->add_shape(std::to_string(size));
    for (const int64_t stride : operand.strides) view->add_strides(std::to_string(stride));
    return operand;
  }

  // Also checks that nothing outside the result's view is written.
  template <typename Element>
  void Check(const v1::Step& step, Operand& left, Operand& right, Operand result, Element element) {
    Operand expected = result;
    ForEachIndex(result.sizes, [&](const Index& index) { expected[index] = element(index); });
    v1::Kernel kernel;
    kernel.set_target(Name(HostTarget()));
    kernel.set_abi_version(kKernelAbiVersion);
    for (int i = 0; i < 3; ++i) kernel.add_inputs()->set_dtype(v1::FLOAT32);
    *kernel.add_steps() = step;
    const auto prepared = CpuDevice().Load({&kernel, 1}).value()[0]->Prepare({});
    ASSERT_TRUE(prepared.ok()) << prepared.status() << step.DebugString();
    const auto workspace = CpuDevice().Allocate((*prepared)->workspace_bytes()).value();
    std::fill_n(workspace.get(), (*prepared)->workspace_bytes(), std::byte{0xff});
    void* const buffers[] = {left.memory.data(), right.memory.data(), result.memory.data()};
    ASSERT_EQ((*prepared)->Launch(buffers, workspace.get()), absl::OkStatus());
    ASSERT_TRUE(result.memory == expected.memory) << step.DebugString();
  }

  void CheckMatMul(const Index& batch, int64_t m, int64_t n, int64_t k) {
    const auto shape = [&](bool may_broadcast, int64_t rows, int64_t columns) {
      Index sizes;
      for (const int64_t size : batch) sizes.push_back(may_broadcast && OneIn(4) ? 1 : size);
      sizes.insert(sizes.end(), {rows, columns});
      return sizes;
    };
    v1::Step step;
    v1::MatMulStep& matmul = *step.mutable_mat_mul();
    Operand left = RandomOperand(0, shape(true, m, k), matmul.mutable_left());
    Operand right = RandomOperand(1, shape(true, k, n), matmul.mutable_right());
    const Operand result = RandomOperand(2, shape(false, m, n), matmul.mutable_result());
    Check(step, left, right, result, [&](const Index& index) {
      Index a = index, b = index;
      float sum = 0;
      for (int64_t i = 0; i < k; ++i) {
        a.back() = b[batch.size()] = i;
        sum += left[a] * right[b];
      }
      return sum;
    });
  }

  std::mt19937 random_{1};
};

TEST_F(LibraryStepTest, MatMul) {
  const Index sizes = {0, 1, 1, 2, 3, 5, 8, 16, 17, 19};
  for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
    Index batch(Pick({0, 1, 2, 2, 3}));
    for (int64_t& size : batch) size = Pick({1, 2, 3});
    const int64_t m = Pick(sizes), n = Pick(sizes), k = Pick(sizes);
    CheckMatMul(batch, m, n, k);
  }
  CheckMatMul({2}, 70, 90, 65);
  CheckMatMul(Index(11, 2), 2, 1, 2);
}

TEST_F(LibraryStepTest, Convolution) {
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    v1::Step step;
    v1::ConvolutionStep& conv = *step.mutable_convolution();
    const int64_t groups = Pick({1, 1, 2, 3}), in = Pick({0, 1, 1, 3, 3, 8}), out = Pick({1, 2, 8});
    conv.set_groups(groups);
    Index input_sizes = {Pick({0, 1, 1, 1, 2, 2}), groups * in}, filter_sizes = {groups * out, in};
    Index result_sizes = {input_sizes[0], groups * out};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t taps = Pick({1, 2, 3}), stride = Pick({1, 1, 2, 3}), dilation = Pick({1, 1, 2});
      const int64_t before = Pick({0, 0, 1, 3}), after = Pick({0, 0, 1, 3});
      const int64_t span = (taps - 1) * dilation + 1;
      input_sizes.push_back(std::max(Pick({1, 4, 7}), span - before - after));
      filter_sizes.push_back(taps);
      result_sizes.push_back((input_sizes.back() + before + after - span) / stride + 1);
      conv.add_strides(stride);
      conv.add_dilations(dilation);
      conv.add_padding(before);
      conv.add_padding(after);
    }
    Operand input = RandomOperand(0, input_sizes, conv.mutable_input());
    Operand filter = RandomOperand(1, filter_sizes, conv.mutable_filter());
    const Operand result = RandomOperand(2, result_sizes, conv.mutable_result());
    Check(step, input, filter, result, [&](const Index& at) {
      float sum = 0;
      ForEachIndex({in, filter_sizes[2], filter_sizes[3]}, [&](const Index& tap) {
        const int64_t y = at[2] * conv.strides(0) + tap[1] * conv.dilations(0) - conv.padding(0);
        const int64_t x = at[3] * conv.strides(1) + tap[2] * conv.dilations(1) - conv.padding(2);
        if (y < 0 || y >= input_sizes[2] || x < 0 || x >= input_sizes[3]) return;
        sum += input[{at[0], at[1] / out * in + tap[0], y, x}] *
               filter[{at[1], tap[0], tap[1], tap[2]}];
      });
      return sum;
    });
  }
}

}  // namespace
}  // namespace kiln
