// Pooling and its gradients, one window at a time.

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "compiler/reference/accumulators.h"
#include "compiler/reference/operations.h"

namespace kiln::reference {
namespace {

class Pooling {
 public:
  // `dtype` is that of the operands.
  Pooling(const Node& node, DType dtype, Sizes head, Sizes image, Sizes pooled)
      : reduction_(node.attributes.Text("reduction")),
        dtype_(dtype),
        size_(node.attributes.Ints("kernel_size")),
        stride_(node.attributes.Ints("strides")),
        dilation_(node.attributes.Ints("dilation")),
        head_(std::move(head)),
        image_(std::move(image)),
        pooled_(std::move(pooled)) {}

  Element Reduce(const std::vector<Element>& x, int64_t window) const {
    const Sizes cells = Cells(window);
    if (reduction_ == "argmax") {
      Element first = Argmax(x, cells);
      if (!cells.empty()) first.integer %= Product(absl::MakeSpan(image_).subspan(2));
      return first;
    }
    if (reduction_ != "max") return Share(Fold(Op::kReduceSum, x, cells), cells);
    Element greatest = Fold(Op::kReduceMax, x, cells);
    // A library may take either of two zeros.
    for (const int64_t cell : cells) {
      if (IsFloat(dtype_) && greatest.real == 0 && x[cell].real == 0) greatest.Admit(x[cell].real);
    }
    return greatest;
  }

  void Spread(const std::vector<Element>& x, int64_t window, Element dy, Accumulators& dx) const {
    const Sizes cells = Cells(window);
    if (cells.empty()) return;
    if (reduction_ != "max") {
      for (const int64_t cell : cells) dx.Include(cell, Share(dy, cells));
      return;
    }
    const Element first = Argmax(x, cells);
    dx.Include(first.integer, dy);
    if (first.exact()) return;
    for (const int64_t cell : cells) dx.Include(cell, Real(0, kUndecided));
  }

 private:
  // The positions in the whole image that a window covers, ascending.
  Sizes Cells(int64_t window) const {
    Sizes place(head_.size());
    for (int i = std::ssize(place) - 1; i >= 0; window /= pooled_[2 + i--]) {
      place[i] = window % pooled_[2 + i];
    }
    Sizes cells = {window};
    for (size_t i = 0; i < place.size(); ++i) {
      Sizes finer;
      for (const int64_t outer : cells) {
        for (int64_t tap = 0; tap < size_[i]; ++tap) {
          const int64_t at = place[i] * stride_[i] + tap * dilation_[i] - head_[i];
          if (at >= 0 && at < image_[2 + i]) finer.push_back(outer * image_[2 + i] + at);
        }
      }
      cells = std::move(finer);
    }
    return cells;
  }

  Element Fold(Op op, const std::vector<Element>& x, const Sizes& cells) const {
    const auto total = Accumulators::Create(op, dtype_, 1);
    for (const int64_t cell : cells) total->Include(0, x[cell]);
    return total->Result(0);
  }

  // A library may divide before it sums or after, or multiply by the reciprocal.
  Element Share(Element total, const Sizes& cells) const {
    const Format& format = Format::OfArithmetic(dtype_);
    const double count = reduction_ == "mean" ? cells.size() : Product(size_);
    Element share = RealFunctionOf(Op::kDiv)({format}, total, Real(count));
    if (std::isfinite(share.real)) share.bound += format.Ulp(share.real) + count * format.Ulp(0);
    return share;
  }

  bool Beats(Element a, Element b) const {
    if (!IsFloat(dtype_)) return ComputeInteger(Op::kGreater, dtype_, a, b).integer != 0;
    return !std::isnan(b.real) && !(a.real <= b.real);
  }

  // Undecided if the bounds allow another cell to win.
  Element Argmax(const std::vector<Element>& x, const Sizes& cells) const {
    int64_t first = -1;
    for (const int64_t cell : cells) {
      if (first < 0 || Beats(x[cell], x[first])) first = cell;
    }
    const auto is_beaten = [&](int64_t cell) {
      return cell == first || (x[cell].exact() && x[first].exact()) ||
             (IsFloat(dtype_) && x[cell].highest() < x[first].lowest());
    };
    return Integer(first, std::ranges::all_of(cells, is_beaten));
  }

  const std::string reduction_;
  const DType dtype_;
  const Sizes size_, stride_, dilation_, head_, image_, pooled_;
};

}  // namespace

absl::Status Pool(const Node& node, const Sizes& head, Arrays operands, const Array& result) {
  const Array& first = operands[0];
  const std::vector<Element> given = ReadAll(first);
  if (node.op == Op::kPool) {
    const Pooling pooling(node, first.dtype, head, first.shape, result.shape);
    return Generate(result, [&](int64_t window) { return pooling.Reduce(given, window); });
  }
  const Pooling pooling(node, first.dtype, head, result.shape, first.shape);
  const auto image = operands.size() == 2 ? ReadAll(operands[1]) : std::vector<Element>();
  const auto dx = Accumulators::Create(Op::kReduceSum, result.dtype, result.elements());
  for (int64_t i = 0; i < std::ssize(given); ++i) pooling.Spread(image, i, given[i], *dx);
  return Generate(result, [&](int64_t i) { return dx->Result(i); });
}

}  // namespace kiln::reference
