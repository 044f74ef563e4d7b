// Running sums. One thread runs the whole of each, and adds float32 terms in float64.

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/element_types.h"
#include "runtime/cpu/library_operands.h"
#include "runtime/cpu/step.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

// A work item runs this many neighbouring sums side by side.
constexpr int64_t kColumns = 256;

template <typename T>
class CumSum final : public PreparedStep {
 public:
  CumSum(const Window& input, const Window& result, bool exclusive, bool reverse)
      : input_(input.start),
        result_(result.start),
        length_(result.sizes[1]),
        width_(result.sizes[2]),
        blocks_((width_ + kColumns - 1) / kColumns),
        exclusive_(exclusive),
        reverse_(reverse),
        shares_(result.empty() ? 0 : result.sizes[0] * blocks_,
                result.SizeFrom(0) * (width_ == 1 ? 3 : 1)) {}

  int64_t scratch_bytes() const override { return 0; }

  absl::Status Run(void* const* buffers, std::byte*) const override {
    shares_.Run([&](int, int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t column = item % blocks_ * kColumns;
        const int64_t row = item / blocks_ * length_ + (reverse_ ? length_ - 1 : 0);
        const T* x = static_cast<const T*>(input_.In(buffers)) + row * width_ + column;
        T* y = static_cast<T*>(result_.In(buffers)) + row * width_ + column;
        width_ == 1 ? Scan<1>(x, y, 1) : Scan<kColumns>(x, y, std::min(kColumns, width_ - column));
      }
    });
    return absl::OkStatus();
  }

 private:
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;

  template <int kMaxColumns>
  void Scan(const T* __restrict x, T* __restrict y, int64_t given_columns) const {
    const int64_t columns = kMaxColumns == 1 ? 1 : given_columns;
    const int64_t length = length_, step = reverse_ ? -width_ : width_;
    const bool exclusive = exclusive_;
    std::array<Sum, kMaxColumns> sums;
    std::fill_n(sums.begin(), columns, 0);
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        const Sum earlier = sums[j];
        sums[j] += x[i * step + j];
        y[i * step + j] = exclusive ? earlier : sums[j];
      }
    }
  }

  Location input_, result_;
  int64_t length_, width_, blocks_;
  bool exclusive_, reverse_;
  WorkShares shares_;
};

}  // namespace

LoadedStep LoadCumSum(const v1::CumSumStep& step, int buffer_count, SizeParser& parser) {
  const DType dtype = parser.Parse(step.result().type()).dtype;
  parser.Require(IsInteger(dtype) || (IsFloat(dtype) && !IsHalf(dtype)),
                 "a running sum takes integers, float32 and float64");
  return [dtype, input_view = ReadView(step.input(), 3, buffer_count, parser, dtype),
          result_view = ReadView(step.result(), 3, buffer_count, parser, dtype),
          exclusive = step.exclusive(), reverse = step.reverse()](
             SizeEvaluator& sizes) -> absl::StatusOr<std::unique_ptr<PreparedStep>> {
    const Window input = input_view.Evaluate(sizes), result = result_view.Evaluate(sizes);
    ABSL_RETURN_IF_ERROR(sizes.status());
    return VisitNumber(dtype, [&]<typename T>(T) -> std::unique_ptr<PreparedStep> {
      return std::make_unique<CumSum<T>>(input, result, exclusive, reverse);
    });
  };
}

}  // namespace kiln
