// Scatters, in place. Each element of the result belongs to one work item, which folds its updates
// in their order, so the threads change no result. Time and scratch memory grow with the updates,
// and long float32 sums are kept in float64.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/element_types.h"
#include "runtime/cpu/library_operands.h"
#include "runtime/cpu/step.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

using Indices = std::span<const int64_t>;

// The most float32 additions in a row that keep the numeric contract.
constexpr int64_t kMaxSumChain = 64;
// Rows of at least this many elements are handled as vectors, kColumns at a time.
constexpr int64_t kMinWideRow = 16;
constexpr int64_t kColumns = 256;

// The result is a sequence of tables, each of `length` rows of `width` elements. Each table gets
// `picks` rows of updates, and runs of `tables_per_batch` tables share their indices.
class Scatter : public PreparedStep {
 public:
  struct Windows {
    Window indices, updates, result;
  };

  absl::Status Run(void* const* buffers, std::byte* scratch) const final {
    if (windows_.updates.empty()) return absl::OkStatus();
    const Indices indices(static_cast<const int64_t*>(windows_.indices.start.In(buffers)),
                          batches_ * picks_);
    const auto stray = std::ranges::find_if(
        indices, [length = length_](uint64_t index) { return index >= length; });
    if (stray != indices.end()) {
      return absl::OutOfRangeError(
          absl::StrCat("index ", *stray, " is out of range for a size of ", length_));
    }
    Fold(indices, windows_.updates.start.In(buffers), windows_.result.start.In(buffers), scratch);
    return absl::OkStatus();
  }

 protected:
  explicit Scatter(const Windows& windows)
      : windows_(windows),
        batches_(windows.result.sizes[0]),
        tables_per_batch_(windows.result.sizes[1]),
        length_(windows.result.sizes[2]),
        width_(windows.result.sizes[3]),
        picks_(windows.indices.sizes[1]) {}

  virtual void Fold(Indices indices, const void* updates, void* result,
                    std::byte* scratch) const = 0;

  int64_t tables() const { return batches_ * tables_per_batch_; }
  Indices IndicesOf(int64_t table, Indices all) const {
    return all.subspan(table / tables_per_batch_ * picks_, picks_);
  }
  WorkShares Share(int64_t items) const {
    if (windows_.updates.empty()) return {0, 0};
    return WorkShares(items, windows_.updates.SizeFrom(0) * (width_ < kMinWideRow ? 4 : 1));
  }

  const Windows windows_;
  const int64_t batches_, tables_per_batch_, length_, width_, picks_;
};

// Folds one update after another. A work item is some columns of one table.
template <typename T, T (*kFold)(T, T)>
class InOrder final : public Scatter {
 public:
  explicit InOrder(const Windows& windows) : Scatter(windows) {}

  int64_t scratch_bytes() const override { return 0; }

 private:
  void Fold(Indices indices, const void* updates, void* result, std::byte*) const override {
    shares_.Run([&](int, int64_t begin, int64_t end) {
      const int64_t width = width_;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t table = item / blocks_, column = item % blocks_ * kColumns;
        const int64_t columns = std::min(kColumns, width - column);
        const T* __restrict from = static_cast<const T*>(updates) + table * picks_ * width + column;
        T* __restrict rows = static_cast<T*>(result) + table * length_ * width + column;
        for (const int64_t index : IndicesOf(table, indices)) {
          T* to = rows + index * width;
          if (width == 1) {
            *to = kFold(*to, *from);
          } else {
            for (int64_t j = 0; j < columns; ++j) to[j] = kFold(to[j], from[j]);
          }
          from += width;
        }
      }
    });
  }

  const int64_t blocks_ = (width_ + kColumns - 1) / kColumns;
  const WorkShares shares_ = Share(tables() * blocks_);
};

// Adds wide float32 rows. The updates of each row are first linked into a list, and the work item
// of a list's first update sums it.
class RowSums final : public Scatter {
 public:
  explicit RowSums(const Windows& windows) : Scatter(windows) {}

  int64_t scratch_bytes() const override {
    if (windows_.updates.empty()) return 0;
    return AlignUp(batches_ * picks_ * sizeof(Link) + length_ * sizeof(int64_t));
  }

 private:
  static constexpr int64_t kEnd = -1;
  struct Link {
    int64_t next;
    bool is_first;
  };

  // `first` has room for each row, but only those that get updates are touched.
  static void LinkUpdates(Indices indices, Link* links, int64_t* first) {
    for (const int64_t index : indices) first[index] = kEnd;
    for (int64_t pick = std::ssize(indices) - 1; pick >= 0; --pick) {
      const int64_t next = std::exchange(first[indices[pick]], pick);
      links[pick] = {next, true};
      if (next != kEnd) links[next].is_first = false;
    }
  }

  void SumList(const Link* links, int64_t first, const float* updates, float* row) const {
    const int64_t width = width_;
    if (links[first].next == kEnd) {
      for (int64_t j = 0; j < width; ++j) row[j] += updates[first * width + j];
      return;
    }
    std::array<double, kColumns> sums;
    for (int64_t column = 0; column < width; column += kColumns) {
      const int64_t columns = std::min(kColumns, width - column);
      std::copy_n(row + column, columns, sums.begin());
      for (int64_t pick = first; pick != kEnd; pick = links[pick].next) {
        for (int64_t j = 0; j < columns; ++j) sums[j] += updates[pick * width + column + j];
      }
      std::copy_n(sums.begin(), columns, row + column);
    }
  }

  void Fold(Indices indices, const void* updates, void* result, std::byte* scratch) const override {
    Link* const links = reinterpret_cast<Link*>(scratch);
    for (int64_t batch = 0; batch < batches_; ++batch) {
      LinkUpdates(indices.subspan(batch * picks_, picks_), links + batch * picks_,
                  reinterpret_cast<int64_t*>(links + indices.size()));
    }
    shares_.Run([&](int, int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t table = item / picks_, pick = item % picks_;
        const int64_t list = table / tables_per_batch_ * picks_;
        if (!links[list + pick].is_first) continue;
        SumList(links + list, pick, static_cast<const float*>(updates) + table * picks_ * width_,
                static_cast<float*>(result) + (table * length_ + indices[list + pick]) * width_);
      }
    });
  }

  const WorkShares shares_ = Share(tables() * picks_);
};

// Adds narrow float32 rows, column by column. A work item is one table.
class ElementSums final : public Scatter {
 public:
  explicit ElementSums(const Windows& windows) : Scatter(windows) {}

  int64_t scratch_bytes() const override { return worker_bytes_ * shares_.workers(); }

 private:
  // So that a position among the updates fits where a float32 does.
  static constexpr int64_t kMaxPicksAtOnce = std::numeric_limits<uint32_t>::max();

  // With a total for each row.
  void SumDensely(Indices indices, const float* from, float* to, double* totals) const {
    const int64_t width = width_;
    for (int64_t row = 0; row < length_; ++row) totals[row] = to[row * width];
    for (size_t pick = 0; pick < indices.size(); ++pick)
      totals[indices[pick]] += from[pick * width];
    for (int64_t row = 0; row < length_; ++row) to[row * width] = totals[row];
  }

  // With a total for each update. A row's last update holds its total, and for the time being the
  // row's own element says which update that is.
  void SumSparsely(Indices indices, const float* from, float* to, double* totals) const {
    const uint32_t count = indices.size();
    const auto element = [&, width = width_](uint32_t pick) -> float& {
      return to[indices[pick] * width];
    };
    const auto last = [&](uint32_t pick) { return std::bit_cast<uint32_t>(element(pick)); };
    for (uint32_t pick = 0; pick < count; ++pick) totals[pick] = element(pick);
    for (uint32_t pick = 0; pick < count; ++pick) element(pick) = std::bit_cast<float>(pick);
    for (uint32_t pick = 0; pick < count; ++pick) totals[last(pick)] += from[pick * width_];
    for (uint32_t pick = 0; pick < count; ++pick) {
      if (last(pick) == pick) element(pick) = totals[pick];
    }
  }

  void Fold(Indices indices, const void* updates, void* result, std::byte* scratch) const override {
    shares_.Run([&](int worker, int64_t begin, int64_t end) {
      auto* const totals = reinterpret_cast<double*>(scratch + worker * worker_bytes_);
      for (int64_t table = begin; table < end; ++table) {
        for (int64_t column = 0; column < width_; ++column) {
          const float* from = static_cast<const float*>(updates) + table * picks_ * width_ + column;
          float* to = static_cast<float*>(result) + table * length_ * width_ + column;
          const Indices own = IndicesOf(table, indices);
          is_dense_ ? SumDensely(own, from, to, totals) : SumSparsely(own, from, to, totals);
        }
      }
    });
  }

  const bool is_dense_ = length_ / 8 <= picks_ || picks_ > kMaxPicksAtOnce;
  const int64_t worker_bytes_ =
      windows_.updates.empty() ? 0 : AlignUp((is_dense_ ? length_ : picks_) * sizeof(double));
  const WorkShares shares_ = Share(tables());
};

template <typename T>
T Overwrite(T, T update) {
  return update;
}

template <typename T>
T Add(T old, T update) {
  return old + update;
}

// The unsigned factor keeps narrow integers from overflowing an int.
template <typename T>
T Multiply(T old, T update) {
  return 1U * old * update;
}

// A NaN wins, and +0 is above -0.
template <typename T, bool kGreatest>
T Extreme(T old, T update) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(update)) return update;
    if (old == update) return std::signbit(old) == kGreatest ? update : old;
  }
  return (kGreatest ? old < update : update < old) ? update : old;
}

using Prepared = std::unique_ptr<PreparedStep>;

template <typename T>
Prepared PrepareExtreme(bool greatest, const Scatter::Windows& windows) {
  if (greatest) return std::make_unique<InOrder<T, Extreme<T, true>>>(windows);
  return std::make_unique<InOrder<T, Extreme<T, false>>>(windows);
}

Prepared Prepare(v1::ScatterStep::Reduction reduction, DType dtype,
                 const Scatter::Windows& windows) {
  if (reduction == v1::ScatterStep::OVERWRITE) {
    return VisitBits(dtype, [&]<typename T>(T) -> Prepared {
      return std::make_unique<InOrder<T, Overwrite<T>>>(windows);
    });
  }
  if (reduction == v1::ScatterStep::ADD && dtype == DType::kFloat32 &&
      windows.indices.sizes[1] > kMaxSumChain) {
    if (windows.result.sizes[3] >= kMinWideRow) return std::make_unique<RowSums>(windows);
    return std::make_unique<ElementSums>(windows);
  }
  return VisitNumber(dtype, [&]<typename T>(T) -> Prepared {
    if (reduction == v1::ScatterStep::ADD) return std::make_unique<InOrder<T, Add<T>>>(windows);
    if (reduction == v1::ScatterStep::MUL)
      return std::make_unique<InOrder<T, Multiply<T>>>(windows);
    const bool greatest = reduction == v1::ScatterStep::MAX;
    if constexpr (std::is_integral_v<T>) {
      if (IsSigned(dtype)) return PrepareExtreme<std::make_signed_t<T>>(greatest, windows);
    }
    return PrepareExtreme<T>(greatest, windows);
  });
}

}  // namespace

LoadedStep LoadScatter(const v1::ScatterStep& step, int buffer_count, SizeParser& parser) {
  const DType dtype = parser.Parse(step.result().type()).dtype;
  parser.Require(step.initial().buffer() == step.result().buffer(), "a scatter is not in place");
  parser.Require(step.reduction() == v1::ScatterStep::OVERWRITE ||
                     (!IsHalf(dtype) && dtype != DType::kComplex64),
                 "a scatter cannot compute in its element type");
  return [dtype, reduction = step.reduction(),
          indices = ReadView(step.indices(), 2, buffer_count, parser, DType::kInt64),
          updates = ReadView(step.updates(), 4, buffer_count, parser, dtype),
          result = ReadView(step.result(), 4, buffer_count, parser, dtype)](
             SizeEvaluator& sizes) -> absl::StatusOr<Prepared> {
    const Scatter::Windows windows = {indices.Evaluate(sizes), updates.Evaluate(sizes),
                                      result.Evaluate(sizes)};
    ABSL_RETURN_IF_ERROR(sizes.status());
    return Prepare(reduction, dtype, windows);
  };
}

}  // namespace kiln
