// Pooling and its gradients. oneDNN does the usual cases. It has no positions to give, and its
// maximum starts from the lowest finite number and passes over NaNs; so an image that holds any of
// those goes to Kiln's own loops, launch by launch.

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/library_operands.h"
#include "runtime/cpu/pooling_loops.h"
#include "runtime/cpu/step.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

using Argument = LibraryCall::Argument;
using Integers = std::vector<int64_t>;
using enum Pooling::Reduction;

// The padding after the image, if oneDNN can describe the windows and each of them meets the image.
std::optional<Integers> TailForLibrary(const Pooling& pooling) {
  if (pooling.reduction == kArgmax || pooling.image.empty() || pooling.pooled.empty() ||
      !pooling.image.is_nested() || pooling.image.SizeFrom(0) > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  Integers tail;
  for (size_t i = 0; i < pooling.window.size(); ++i) {
    const int64_t size = pooling.window[i], stride = pooling.strides[i], head = pooling.head[i];
    const int64_t past =
        (pooling.pooled.sizes[2 + i] - 1) * stride + size - head - pooling.image.sizes[2 + i];
    if (pooling.dilations[i] != 1 || head >= size || past >= size || past <= -stride) {
      return std::nullopt;
    }
    tail.push_back(std::max<int64_t>(past, 0));
  }
  return tail;
}

// Returns false, having added nothing, if oneDNN has no fast implementation.
bool AddLibraryPooling(const Pooling& pooling, const Integers& tail, LibraryCall& call) {
  const dnnl::algorithm algorithm = pooling.reduction == kMax ? dnnl::algorithm::pooling_max
                                    : pooling.reduction == kMean
                                        ? dnnl::algorithm::pooling_avg_exclude_padding
                                        : dnnl::algorithm::pooling_avg_include_padding;
  const bool channels_last = HasChannelsLast(pooling.image) || HasChannelsLast(pooling.pooled);
  const dnnl::memory::desc image = ImageLayout(pooling.image, channels_last);
  const dnnl::memory::desc pooled = ImageLayout(pooling.pooled, channels_last);
  const Integers gaps(tail.size(), 0);
  const dnnl::pooling_forward::primitive_desc forward(
      LibraryCall::Engine(),
      pooling.is_gradient ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference,
      algorithm, image, pooled, pooling.strides, pooling.window, gaps, pooling.head, tail,
      LibraryCall::Attributes(), /*allow_empty=*/true);
  if (!IsFast(forward)) return false;
  if (!pooling.is_gradient) {
    AddPrimitiveInto(pooling.pooled, DNNL_ARG_DST, pooled, forward,
                     {InLayout(DNNL_ARG_SRC, image, pooling.image, call)}, call);
    return true;
  }

  const dnnl::pooling_backward::primitive_desc backward(
      LibraryCall::Engine(), algorithm, image, pooled, pooling.strides, pooling.window, gaps,
      pooling.head, tail, forward, LibraryCall::Attributes(), /*allow_empty=*/true);
  if (!IsFast(backward)) return false;
  std::vector<Argument> arguments = {InLayout(DNNL_ARG_DIFF_DST, pooled, pooling.pooled, call)};
  if (pooling.reduction == kMax) {
    // Pooling once more tells where the maxima are.
    const dnnl::memory::desc choices = forward.workspace_desc();
    arguments.push_back({DNNL_ARG_WORKSPACE, choices, call.Reserve(choices.get_size())});
    call.AddPrimitive(forward, {InLayout(DNNL_ARG_SRC, image, pooling.image, call),
                                {DNNL_ARG_DST, pooled, call.Reserve(pooled.get_size())},
                                arguments.back()});
  }
  AddPrimitiveInto(pooling.image_gradient, DNNL_ARG_DIFF_SRC, image, backward, std::move(arguments),
                   call);
  return true;
}

// Looks through an image for what oneDNN's maximum would miss.
class LowValueSearch {
 public:
  // The image is nested and not empty.
  explicit LowValueSearch(const Window& image) : start_(image.start) {
    for (size_t i = 0; i < image.sizes.size(); ++i) {
      if (image.sizes[i] > 1) outer_.emplace_back(image.strides[i], image.sizes[i]);
    }
    std::ranges::sort(outer_);
    constexpr int64_t kLongEnough = 1024;
    while (!outer_.empty() && outer_[0].first == run_ && run_ < kLongEnough) {
      run_ *= outer_[0].second;
      outer_.erase(outer_.begin());
    }
    shares_ = WorkShares(image.SizeFrom(0) / run_, image.SizeFrom(0) / 4);
  }

  bool FindsAny(void* const* buffers) const {
    std::atomic<bool> found = false;
    shares_.Run([&](int, int64_t begin, int64_t end) {
      int any = 0;
      for (int64_t item = begin; item < end; ++item) {
        const float* x = RunAt(buffers, item);
        for (int64_t i = 0; i < run_; ++i) any |= !(x[i] > std::numeric_limits<float>::lowest());
      }
      if (any != 0) found.store(true, std::memory_order_relaxed);
    });
    return found.load(std::memory_order_relaxed);
  }

 private:
  const float* RunAt(void* const* buffers, int64_t item) const {
    const auto* x = static_cast<const float*>(start_.In(buffers));
    for (const auto& [stride, size] : outer_) {
      x += item % size * stride;
      item /= size;
    }
    return x;
  }

  Location start_;
  // How many elements lie next to each other, and the strides and sizes of the axes around those.
  int64_t run_ = 1;
  std::vector<std::pair<int64_t, int64_t>> outer_;
  WorkShares shares_{0, 0};
};

class PoolingStep final : public PreparedStep {
 public:
  // May throw dnnl::error.
  explicit PoolingStep(const Pooling& pooling) : loops_(pooling) {
    const std::optional<Integers> tail = TailForLibrary(pooling);
    if (!tail) return;
    const int threads = ThreadsFor(pooling.image.SizeFrom(0) +
                                   pooling.pooled.SizeFrom(0) * pooling.WindowCells() / 8);
    const ScopedTeamSize team(threads);
    if (!AddLibraryPooling(pooling, *tail, library_.emplace(threads))) {
      library_.reset();
    } else if (pooling.reduction == kMax) {
      search_.emplace(pooling.image);
    }
  }

  int64_t scratch_bytes() const override { return library_ ? library_->scratch_bytes() : 0; }

  absl::Status Run(void* const* buffers, std::byte* scratch) const override {
    if (library_ && !(search_ && search_->FindsAny(buffers)))
      return library_->Run(buffers, scratch);
    loops_.Run(buffers);
    return absl::OkStatus();
  }

 private:
  PoolingLoops loops_;
  std::optional<LibraryCall> library_;
  std::optional<LowValueSearch> search_;
};

}  // namespace

LoadedStep LoadPooling(const v1::PoolingStep& step, int buffer_count, SizeParser& parser) {
  const Pooling options{.reduction = static_cast<Pooling::Reduction>(step.reduction()),
                        .is_gradient = step.has_image_gradient(),
                        .window = {step.window().begin(), step.window().end()},
                        .strides = {step.strides().begin(), step.strides().end()},
                        .dilations = {step.dilations().begin(), step.dilations().end()}};
  const int axes = step.window_size();
  const auto is_per_axis = [&](const Integers& values) {
    return values.size() == axes && std::ranges::all_of(values, [](int64_t n) { return n > 0; });
  };
  parser.Require(axes >= 1 && axes <= 3 && step.head_size() == axes &&
                     is_per_axis(options.window) && is_per_axis(options.strides) &&
                     is_per_axis(options.dilations),
                 "a pooling lacks its window");
  const auto read = [&](const v1::View& view, DType dtype = DType::kFloat32) {
    return ReadView(view, axes + 2, buffer_count, parser, dtype);
  };
  const View image = read(step.has_image() ? step.image() : step.image_gradient());
  const View gradient = options.is_gradient ? read(step.image_gradient()) : image;
  const View pooled =
      read(step.pooled(), options.reduction == kArgmax ? DType::kInt64 : DType::kFloat32);
  return [options, image, gradient, pooled, head = parser.ParseAll(step.head())](
             SizeEvaluator& sizes) -> absl::StatusOr<std::unique_ptr<PreparedStep>> {
    Pooling pooling = options;
    pooling.image = image.Evaluate(sizes);
    pooling.image_gradient = gradient.Evaluate(sizes);
    pooling.pooled = pooled.Evaluate(sizes);
    pooling.head = sizes.Sizes(head);
    ABSL_RETURN_IF_ERROR(sizes.status());
    if (pooling.result().empty()) return std::make_unique<LibraryCall>(1);
    try {
      return std::make_unique<PoolingStep>(pooling);
    } catch (const std::exception& error) {
      return ToStatus(error);
    }
  };
}

}  // namespace kiln
