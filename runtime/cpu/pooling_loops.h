// Pooling by Kiln's own loops, for what oneDNN lacks or would get wrong.

#ifndef KILN_RUNTIME_CPU_POOLING_LOOPS_H_
#define KILN_RUNTIME_CPU_POOLING_LOOPS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/cpu/library_call.h"
#include "runtime/cpu/threads.h"

namespace kiln {

// A v1::PoolingStep with its sizes fixed.
struct Pooling {
  // In the proto's order.
  enum class Reduction : uint8_t { kMax, kArgmax, kMean, kPaddedMean };

  Reduction reduction;
  bool is_gradient;
  // Where the step has only one of these two, it stands for both.
  Window image, image_gradient;
  Window pooled;
  std::vector<int64_t> window, strides, dilations, head;

  bool is_mean() const { return reduction >= Reduction::kMean; }
  const Window& result() const { return is_gradient ? image_gradient : pooled; }
  // How many cells a window has, those of the padding included.
  double WindowCells() const;
};

class PoolingLoops {
 public:
  // The result must not be empty.
  explicit PoolingLoops(const Pooling& pooling);

  void Run(void* const* buffers) const;

 private:
  // What a window covers of the image, along one axis.
  struct Span {
    int64_t first;
    int64_t count;
    // How many windows from this one on are the same but for a stride each.
    int64_t alike = 1;
  };
  using Spans = std::array<Span, 3>;
  // Depth, height and width. An image that lacks the first ones has a size of 1 there.
  using Triple = std::array<int64_t, 3>;
  // A few channels of one image of a batch.
  template <typename T>
  struct Planes;

  template <int kLanes>
  void RunItem(void* const* buffers, int64_t item) const;
  template <typename Visit>
  void ForEachCell(const Spans& spans, Visit visit) const;

  Pooling pooling_;
  Triple sizes_, dilations_;
  std::array<std::vector<Span>, 3> spans_;
  int lanes_;
  WorkShares shares_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_POOLING_LOOPS_H_
