// Routines that combine the elements along one axis. They overwrite their results.

#include <algorithm>

#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/lanes.h"
#include "tests/ascend_sim/core/routine.h"

namespace kiln::ascend_sim {
namespace {

// Dense lanes, seen from the axis that is combined.
struct Shape {
  explicit Shape(const Call& call) : length(call[0].sizes[call.axis]), reduced(call[0].sizes) {
    reduced[call.axis] = 1;
    for (int axis = 0; axis < 3; ++axis) (axis < call.axis ? outer : inner) *= reduced[axis];
  }
  int64_t outer = 1, length, inner = 1;
  Extents reduced;
};

// Each step's results are stored, and so rounded, before the next step reads them.
template <typename Lane>
void Step(const Call& call, Lane* a, const Lane* b, int64_t count) {
  Apply(call.operation, a, b, count);
  if constexpr (std::is_same_v<Lane, float>) {
    if (call[0].type != Type::kHalf) return;
    for (int64_t i = 0; i < count; ++i) a[i] = static_cast<_Float16>(a[i]);
  }
}

// Folds one half onto the other until one element is left.
template <typename Lane>
void ReduceLanes(const Call& call) {
  const Shape shape(call);
  Lane* values = Read<Lane>(call.core, call[0], 0);
  for (int64_t i = 0; i < shape.outer; ++i) {
    Lane* row = values + i * shape.length * shape.inner;
    for (int64_t left = shape.length; left > 1; left -= left / 2) {
      Step(call, row, row + (left - left / 2) * shape.inner, left / 2 * shape.inner);
    }
    if (row != values + i * shape.inner) std::copy_n(row, shape.inner, values + i * shape.inner);
  }
  Write(call.core, call[1].Resized(shape.reduced), values);
}

template <typename Lane>
void AccumulateLanes(const Call& call) {
  const Shape shape(call);
  Lane* values = Read<Lane>(call.core, call[0], 0);
  const int64_t step = call.option ? -shape.inner : shape.inner;
  for (int64_t i = 0; i < shape.outer; ++i) {
    Lane* row = values + (i * shape.length + (call.option ? shape.length - 1 : 0)) * shape.inner;
    for (int64_t k = 1; k < shape.length; ++k, row += step)
      Step(call, row + step, row, shape.inner);
  }
  Write(call.core, call[1].Resized(call[0].sizes), values);
}

bool IsVectorReduction(const Call& call) {
  const Operand& source = call[0];
  if (source.aligned()) return true;
  // Short rows that are packed together have instructions of their own for a sum.
  const auto length = static_cast<uint64_t>(source.sizes[2]);
  return call.operation == Operation::kAdd && call.axis == 2 && IsReal(source.type) &&
         source.misalignment() == 0 && source.strides[1] == length && std::has_single_bit(length);
}

}  // namespace

void Reduce(const Call& call) {
  const Operand& source = call[0];
  if (source.count() == 0) {
    const Extents sizes = Shape(call).reduced;
    return Copy(call.core, call[3].Resized(sizes), call[1].Resized(sizes));
  }
  call.core.Count(source.count(), IsVectorReduction(call) ? 0 : source.count());
  (IsReal(source.type) ? ReduceLanes<float> : ReduceLanes<int64_t>)(call);
}

void ReduceWithIndex(const Call& call) {
  const Shape shape(call);
  const Operand& source = call[0];
  if (source.count() == 0) return;
  call.core.Count(source.count(), source.aligned() ? 0 : source.count());
  const bool given = call.option & kGivenIndices;
  const float* values = Read<float>(call.core, source, 0);
  const int64_t* names =
      given ? Read<int64_t>(call.core, call[1].Resized(source.sizes), 0) : nullptr;
  float* extremes = Lanes<float>(1, shape.outer * shape.inner);
  int64_t* indices = Lanes<int64_t>(1, shape.outer * shape.inner);
  const auto beats = [&](float a, float b) {
    return b == b && (a != a || (call.operation == Operation::kMax ? a > b : a < b));
  };
  for (int64_t i = 0; i < shape.outer * shape.inner; ++i) {
    const int64_t first = i / shape.inner * shape.length * shape.inner + i % shape.inner;
    int64_t best = first;
    for (int64_t k = 1, at = first + shape.inner; k < shape.length; ++k, at += shape.inner) {
      if (call.option & kLastOfEquals ? !beats(values[best], values[at])
                                      : beats(values[at], values[best])) {
        best = at;
      }
    }
    extremes[i] = values[best];
    indices[i] = given ? names[best] : (best - first) / shape.inner;
  }
  Write(call.core, call[1 + given].Resized(shape.reduced), extremes);
  Write(call.core, call[2 + given].Resized(shape.reduced), indices);
}

void Accumulate(const Call& call) {
  const Operand& source = call[0];
  if (source.count() == 0) return;
  if (!source.aligned() || !call[1].aligned()) Trap("the operands are not aligned");
  call.core.Count(source.count(), 0);
  (IsReal(source.type) ? AccumulateLanes<float> : AccumulateLanes<int64_t>)(call);
}

}  // namespace kiln::ascend_sim
