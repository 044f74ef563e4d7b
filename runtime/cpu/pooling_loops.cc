// A work item is one channel of one image or, where channels lie next to each other, a few of them.
// It owns all that it writes, so the threads change no result.

#include "runtime/cpu/pooling_loops.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "runtime/cpu/library_operands.h"

namespace kiln {
namespace {

using enum Pooling::Reduction;

constexpr int kAdjacentChannels = 16;

std::array<int64_t, 3> InThreeAxes(std::span<const int64_t> values, int64_t missing) {
  std::array<int64_t, 3> all = {missing, missing, missing};
  std::ranges::copy_backward(values, all.end());
  return all;
}

std::span<const int64_t> Spatial(std::span<const int64_t> values) { return values.subspan(2); }

int64_t Groups(const Window& image, int lanes) { return (image.sizes[1] + lanes - 1) / lanes; }

// The greatest values so far of a few windows, each with a tag that says where it is. As vectors
// they need no branches, which would be mispredicted.
struct Maxima {
  static constexpr int kLanes = 8;
  using Values [[clang::ext_vector_type(kLanes)]] = float;
  using Tags [[clang::ext_vector_type(kLanes)]] = int64_t;

  // Lane i is offered cells[offsets[i]]. The first of equals stays, and so does the first NaN.
  void Offer(const float* cells, const std::array<int64_t, kLanes>& offsets, int64_t tag) {
    Values offered;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) offered[lane] = cells[offsets[lane]];
    const auto stays = (offered <= values) | (values != values);
    values = stays ? values : offered;
    tags = __builtin_convertvector(stays, Tags) ? tags : Tags(tag);
  }

  Tags tags;
  Values values = -std::numeric_limits<float>::infinity();
};

template <typename Visit>
void ForEachPlace(const std::array<int64_t, 3>& sizes, Visit visit) {
  for (int64_t i = 0; i < sizes[0]; ++i) {
    for (int64_t j = 0; j < sizes[1]; ++j) {
      for (int64_t k = 0; k < sizes[2]; ++k) visit({i, j, k});
    }
  }
}

}  // namespace

double Pooling::WindowCells() const {
  return std::accumulate(window.begin(), window.end(), 1.0, std::multiplies());
}

template <typename T>
struct PoolingLoops::Planes {
  Planes(void* const* buffers, const Window& window, int64_t batch, int64_t channel)
      : data(static_cast<T*>(window.start.In(buffers)) + batch * window.strides[0] +
             channel * window.strides[1]),
        lane_stride(window.strides[1]),
        strides(InThreeAxes(Spatial(window.strides), 0)) {}

  int64_t Offset(const Triple& cell) const {
    return cell[0] * strides[0] + cell[1] * strides[1] + cell[2] * strides[2];
  }
  T& At(int64_t offset, int lane) const { return data[offset + lane * lane_stride]; }

  T* data;
  int64_t lane_stride;
  Triple strides;
};

PoolingLoops::PoolingLoops(const Pooling& pooling)
    : pooling_(pooling),
      sizes_(InThreeAxes(Spatial(pooling.image.sizes), 1)),
      dilations_(InThreeAxes(pooling.dilations, 1)),
      lanes_(HasChannelsLast(pooling.image) ? kAdjacentChannels : 1),
      shares_(pooling.image.sizes[0] * Groups(pooling.image, lanes_),
              std::min(pooling.pooled.SizeFrom(0) * (10 + 2 * pooling.WindowCells()), 1e18)) {
  const Triple places = InThreeAxes(Spatial(pooling.pooled.sizes), 1);
  const Triple window = InThreeAxes(pooling.window, 1), strides = InThreeAxes(pooling.strides, 1);
  const Triple head = InThreeAxes(pooling.head, 0);
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t step = dilations_[axis];
    const auto taps_within = [&](int64_t distance) {
      return std::clamp<int64_t>((distance + step - 1) / step, 0, window[axis]);
    };
    for (int64_t place = 0; place < places[axis]; ++place) {
      const int64_t start = place * strides[axis] - head[axis], skipped = taps_within(-start);
      spans_[axis].push_back({start + skipped * step, taps_within(sizes_[axis] - start) - skipped});
    }
    std::vector<Span>& spans = spans_[axis];
    for (int64_t place = places[axis] - 2; place >= 0; --place) {
      const Span& next = spans[place + 1];
      if (next.count == spans[place].count && next.first == spans[place].first + strides[axis]) {
        spans[place].alike = next.alike + 1;
      }
    }
  }
}

void PoolingLoops::Run(void* const* buffers) const {
  shares_.Run([&](int, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      lanes_ == 1 ? RunItem<1>(buffers, item) : RunItem<kAdjacentChannels>(buffers, item);
    }
  });
}

template <typename Visit>
void PoolingLoops::ForEachCell(const Spans& spans, Visit visit) const {
  for (int64_t i = 0; i < spans[0].count; ++i) {
    for (int64_t j = 0; j < spans[1].count; ++j) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (int64_t k = 0; k < spans[2].count; ++k) {
        visit(Triple{spans[0].first + i * dilations_[0], spans[1].first + j * dilations_[1],
                     spans[2].first + k * dilations_[2]});
      }
    }
  }
}

template <int kLanes>
void PoolingLoops::RunItem(void* const* buffers, int64_t item) const {
  const int64_t groups = Groups(pooling_.image, kLanes);
  const int64_t batch = item / groups, channel = item % groups * kLanes;
  const int lanes = kLanes == 1 ? 1 : std::min<int64_t>(kLanes, pooling_.image.sizes[1] - channel);
  const Planes<const float> x(buffers, pooling_.image, batch, channel);
  const Planes<float> y(buffers, pooling_.pooled, batch, channel);
  const Planes<float> dx(buffers, pooling_.image_gradient, batch, channel);
  const Planes<int64_t> positions(buffers, pooling_.pooled, batch, channel);
  const auto for_each_lane = [&](auto visit) {
    for (int lane = 0; lane < lanes; ++lane) visit(lane);
  };

  // The lanes are channels or, where an item has only one, neighbouring places.
  const int64_t place_stride = pooling_.strides.back();
  const auto maximum = [&](const Spans& spans, int64_t out, int first_lane, int count) {
    const bool is_empty = spans[0].count * spans[1].count * spans[2].count == 0;
    const auto tag = [&](const Triple& cell) {
      return pooling_.is_gradient ? dx.Offset(cell)
                                  : (cell[0] * sizes_[1] + cell[1]) * sizes_[2] + cell[2];
    };
    const int64_t x_step = kLanes == 1 ? place_stride * x.strides[2] : x.lane_stride;
    const int64_t y_step = kLanes == 1 ? y.strides[2] : y.lane_stride;
    const int64_t tag_step = kLanes == 1            ? tag({0, 0, place_stride})
                             : pooling_.is_gradient ? dx.lane_stride
                                                    : 0;
    std::array<int64_t, Maxima::kLanes> offsets;
    for (int i = 0; i < offsets.size(); ++i) {
      offsets[i] = (first_lane + std::min(i, count - 1)) * x_step;
    }
    Maxima best{.tags = tag({spans[0].first, spans[1].first, spans[2].first})};
    ForEachCell(spans, [&](const Triple& cell) {
      best.Offer(x.data + x.Offset(cell), offsets, tag(cell));
    });
    for (int i = 0; i < count; ++i) {
      const int64_t at = out + (first_lane + i) * y_step;
      const int64_t winner = best.tags[i] + (first_lane + i) * tag_step;
      if (pooling_.reduction == kArgmax) {
        positions.data[at] = is_empty ? -1 : winner;
      } else if (!pooling_.is_gradient) {
        y.data[at] = best.values[i];
      } else if (!is_empty) {
        dx.data[winner] += y.data[at];
      }
    }
  };
  const auto mean = [&](const Spans& spans, int64_t out, double divisor) {
    // A total is rounded before it is divided, so that it overflows where a float32 sum would.
    std::array<double, kLanes> sums = {};
    ForEachCell(spans, [&](const Triple& cell) {
      for_each_lane([&](int lane) {
        if (pooling_.is_gradient) {
          dx.At(dx.Offset(cell), lane) += y.At(out, lane) / divisor;
        } else {
          sums[lane] += x.At(x.Offset(cell), lane);
        }
      });
    });
    if (pooling_.is_gradient) return;
    for_each_lane([&](int lane) { y.At(out, lane) = static_cast<float>(sums[lane]) / divisor; });
  };

  if (pooling_.is_gradient) {
    ForEachPlace(sizes_, [&](const Triple& cell) {
      for_each_lane([&](int lane) { dx.At(dx.Offset(cell), lane) = 0; });
    });
  }
  const double window_cells = pooling_.WindowCells();
  // Returns how many places it has done.
  const auto pool = [&](const Triple& place) -> int64_t {
    const Spans spans = {spans_[0][place[0]], spans_[1][place[1]], spans_[2][place[2]]};
    if (pooling_.is_mean()) {
      const int64_t cells = spans[0].count * spans[1].count * spans[2].count;
      mean(spans, y.Offset(place), pooling_.reduction == kMean ? cells : window_cells);
      return 1;
    }
    const int count = kLanes == 1 ? std::min<int64_t>(spans[2].alike, Maxima::kLanes) : lanes;
    for (int first = 0; first < count; first += Maxima::kLanes) {
      maximum(spans, y.Offset(place), first, std::min(count - first, Maxima::kLanes));
    }
    return kLanes == 1 ? count : 1;
  };
  const Triple places = InThreeAxes(Spatial(pooling_.pooled.sizes), 1);
  ForEachPlace({places[0], places[1], 1}, [&](Triple place) {
    while (place[2] < places[2]) place[2] += pool(place);
  });
}

}  // namespace kiln
