#include "tests/conformance/generator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"

namespace kiln {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Generator {
 public:
  Generator(uint64_t seed, bool on_chip) : random_(seed), on_chip_(on_chip) {
    // A few cases are large enough for threads, tiles and split reductions.
    max_elements_ = OneIn(40) ? 400'000 : 6'000;
    for (int64_t& size : symbols_) size = OneIn(5) ? Below(2) : Size();
    uses_symbols_ = OneIn(3);
    uses_special_values_ = OneIn(3);
  }

  RandomCase Run(int max_steps) && {
    const Shape shape = RandomShape();
    const DType dtype = RandomDType();
    for (int count = 1 + Below(4); count > 0; --count) {
      AddInput({OneIn(5) ? RandomDType() : dtype, inputs_.empty() ? shape : Narrowed(shape)});
    }
    values_ = inputs_;
    const int steps = std::min<int>(max_steps, 1 + Below(OneIn(10) ? 40 : 12));
    for (int step = 0; step < steps; ++step) {
      const Value value = Step();
      CHECK_OK(b_.status());
      if (Elements(value.shape()) <= 2 * max_elements_) values_.push_back(value);
    }
    b_.Output(values_.back());
    for (int count = Below(4); count > 0; --count) b_.Output(Pick(values_));
    return {std::move(b_).Finish().value(), std::move(tensors_)};
  }

 private:
  // The standard distributions differ between libraries, and a seed must mean one case everywhere.
  int64_t Below(int64_t limit) { return random_() % limit; }
  bool OneIn(int64_t n) { return Below(n) == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }
  Value Pick(const std::vector<Value>& values) { return values[Below(values.size())]; }
  Value Recent() { return OneIn(2) ? values_.back() : Pick(values_); }

  int64_t Size() {
    if (max_elements_ > 100'000 && OneIn(2)) return Pick({128, 300, 1025, 4097, 9000, 70'000});
    return Pick({1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16, 17, 31, 32, 33, 48, 64, 65, 100, 130});
  }

  int64_t Bound(const Dim& dim) const {
    return dim.Substitute([&](std::string_view name) { return Dim(symbols_[name[0] - 'a']); })
        .constant();
  }
  // Counts an empty dimension as 1, so that reducing it away leaves a tensor of a known size.
  double Elements(const Shape& shape) const {
    double count = 1;
    for (const Dim& dim : shape) count *= std::max<int64_t>(Bound(dim), 1);
    return count;
  }

  Shape RandomShape() {
    Shape shape;
    for (int rank = Pick({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5}); rank > 0; --rank) {
      shape.push_back(uses_symbols_ && OneIn(2) ? Dim::Symbol(Pick({"a", "b", "c"}))
                      : OneIn(60)               ? 0
                                                : Size());
      if (Elements(shape) > max_elements_) shape.back() = 1;
    }
    return shape;
  }

  // A shape that broadcasts to `shape`.
  Shape Narrowed(Shape shape) {
    if (OneIn(2)) return shape;
    shape.erase(shape.begin(), shape.begin() + Below(shape.size() + 1) * OneIn(2));
    for (Dim& dim : shape) dim = OneIn(3) ? 1 : dim;
    return shape;
  }

  DType RandomDType() {
    if (OneIn(2)) return DType::kFloat32;
    const auto dtype = static_cast<DType>(1 + Below(static_cast<int>(DType::kComplex64)));
    const bool is_lacking = dtype == DType::kUint64 || dtype >= DType::kFloat64;
    return on_chip_ && is_lacking ? RandomDType() : dtype;
  }

  double RandomReal(bool special) {
    if (!special) return (Below(8001) - 4000) / (OneIn(4) ? 1000.0 : 1024.0);
    return Pick({0.0, -0.0, 1.0, -1.0, 2.0, 0.5, kInfinity, -kInfinity, std::nan(""), 1e-40, 89.0,
                 -104.0, 65504.0, 70000.0, 3e38, 1e-8, 2049.0});
  }

  Tensor RandomTensor(DType dtype, Shape shape, int special_one_in) {
    for (Dim& dim : shape) dim = Bound(dim);
    const Tensor tensor = Tensor::Allocate({dtype, shape}).value();
    for (int64_t i = 0; i < tensor.elements(); ++i) {
      const bool special = special_one_in > 0 && OneIn(special_one_in);
      if (dtype == DType::kComplex64) {
        for (int part : {0, 1}) tensor.As<float>().data()[2 * i + part] = RandomReal(false);
      } else if (IsFloat(dtype)) {
        tensor.SetReal(i, RandomReal(special));
      } else if (dtype == DType::kBool) {
        tensor.SetInteger(i, Below(2));
      } else {
        const uint64_t top = uint64_t{1} << (8 * ByteSize(dtype) - 1);
        tensor.SetInteger(i, special ? Pick<uint64_t>({top, top - 1, random_()}) : Below(19) - 9);
      }
    }
    return tensor;
  }

  void AddInput(const TensorType& type) {
    inputs_.push_back(b_.Input(absl::StrCat("x", inputs_.size()), type));
    tensors_.push_back(
        RandomTensor(type.dtype, type.shape, uses_special_values_ ? Pick({3, 30, 1000}) : 0));
  }

  Value Constant(DType dtype, const Shape& shape) {
    return b_.Constant(RandomTensor(dtype, shape, 2));
  }

  static bool Broadcasts(const Shape& a, const Shape& b) {
    const size_t rank = std::min(a.size(), b.size());
    return std::equal(a.rbegin(), a.rbegin() + rank, b.rbegin(),
                      [](const Dim& x, const Dim& y) { return x == y || x == 1 || y == 1; });
  }

  // A value that can meet `x` in an elementwise op.
  Value Partner(Value x, DType dtype) {
    for (int attempt = OneIn(5) ? 0 : 6; attempt > 0; --attempt) {
      const Value y = Pick(values_);
      if (Broadcasts(x.shape(), y.shape())) return Cast(y, dtype);
    }
    const Shape shape = x.shape();
    const bool table =
        OneIn(3) && !shape.empty() && shape.back().is_constant() && shape.back().constant() <= 16;
    return Constant(dtype, table ? Shape{shape.back()} : Shape{});
  }

  Value AsFloat(Value x) { return IsFloat(x.dtype()) ? x : Cast(x, DType::kFloat32); }
  Value AsNumber(Value x) { return IsInteger(x.dtype()) ? x : AsFloat(x); }

  Value Step() {
    const Value x = Recent();
    const int kind = Below(112);
    if (kind < 28) return Binary(x);
    if (kind < 40) return Unary(x);
    if (kind < 46) return Cast(x, RandomDType());
    if (kind < 51) return Choose(x);
    if (kind < 55) return Assign(x);
    if (kind < 63) return Regroup(x);
    if (kind < 66) return Repeat(x);
    if (x.rank() == 0) return Binary(x);
    if (kind < 80) return Reduce(x);
    if (kind < 86) return Transpose(x);
    if (kind < 90) return Slice(x);
    if (kind < 93) return Concat(x);
    if (kind < 95) return Gather(x);
    if (kind < 97) return MatMul(x);
    if (kind < 100) return Scatter(x);
    if (kind < 102) return CumSum(x);
    if (kind < 103) return Pad(x);
    if (kind < 106) return Pool(x);
    if (kind < 109) return Convolve(x);
    return b_.Add(Pick({"Softmax", "LogSoftmax"}), {AsFloat(x)}, {{"axis", Below(x.rank())}});
  }

  Value Unary(Value x) {
    if (OneIn(4)) return b_.Add(Pick({"Neg", "Abs", "Sign", "Square", "ReLU"}), {AsNumber(x)});
    return b_.Add(
        Pick({"Floor", "Ceil", "Round",      "Trunc", "Sqrt",    "Rsqrt",    "Exp",     "Exp",
              "Expm1", "Log",  "Log1p",      "Tanh",  "Sigmoid", "Erf",      "Erfc",    "Sin",
              "Cos",   "Atan", "Reciprocal", "GeLU",  "SiLU",    "Softplus", "IsFinite"}),
        {AsFloat(x)});
  }

  Value Binary(Value x) {
    Op op = Pick({Op::kAdd, Op::kAdd, Op::kSub, Op::kMul, Op::kMul, Op::kDiv});
    if (x.dtype() == DType::kBool && OneIn(2)) {
      op = Pick({Op::kLogicalAnd, Op::kLogicalOr, Op::kMaximum, Op::kBitwiseXor});
    } else if (x.dtype() != DType::kComplex64) {
      x = AsNumber(x);
      if (OneIn(4)) {
        op = Pick({Op::kMaximum, Op::kMinimum, Op::kFloorDiv, Op::kMod, Op::kFloorMod, Op::kPow});
      } else if (IsInteger(x.dtype()) && OneIn(3)) {
        op = Pick(
            {Op::kBitwiseAnd, Op::kBitwiseOr, Op::kBitwiseXor, Op::kLeftShift, Op::kRightShift});
        if (on_chip_ && op >= Op::kLeftShift) op = Op::kBitwiseXor;
      }
    }
    const Value y = Partner(x, x.dtype());
    return OneIn(3) ? b_.Add(op, {y, x}) : b_.Add(op, {x, y});
  }

  Value Choose(Value x) {
    const Value number = AsNumber(x);
    const Op comparison = Pick(
        {Op::kEqual, Op::kNotEqual, Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual});
    Value condition = b_.Add(comparison, {number, Partner(x, number.dtype())});
    if (OneIn(4)) condition = b_.Add(Op::kLogicalNot, {condition});
    return OneIn(4) ? condition
                    : b_.Add(Op::kSelect, {condition, x, Partner(condition, x.dtype())});
  }

  // Later steps that name the input see the new value; a Load keeps the old one.
  Value Assign(Value x) {
    const Value target = Pick(inputs_);
    if (OneIn(2)) values_.push_back(b_.Add(Op::kLoad, {target}));
    const Value value = Cast(x.shape() == target.shape() ? x : Binary(target), target.dtype());
    return value.shape() == target.shape() ? b_.Add(Op::kAssign, {target, value}) : value;
  }

  Value Regroup(Value x) {
    std::vector<Dim> factors;
    for (Dim dim : x.shape()) {
      for (int prime : {2, 2, 2, 3, 5}) {
        const std::optional<Dim> rest = dim.ExactQuotient(prime);
        if (!rest || OneIn(3)) continue;
        factors.emplace_back(prime);
        dim = *rest;
      }
      factors.push_back(dim);
    }
    if (OneIn(3)) Shuffle(factors);
    Shape shape;
    for (const Dim& factor : factors) {
      if (shape.empty() || (shape.size() < 5 && OneIn(2))) shape.emplace_back(1);
      shape.back() = shape.back() * factor;
    }
    return Reshape(x, shape);
  }

  Value Repeat(Value x) {
    Shape shape = x.shape();
    for (Dim& dim : shape) dim = dim == 1 && OneIn(2) ? Size() : dim;
    if (shape.size() < 5 && OneIn(2)) shape.insert(shape.begin(), 1 + Below(4));
    if (shape.empty() || !OneIn(4)) return BroadcastTo(x, shape);
    return b_.Add(Op::kIota, {}, {{"shape", shape}, {"axis", Below(shape.size())}});
  }

  Value Reduce(Value x) {
    std::vector<Dim> axes;
    const bool last_only = OneIn(3);
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (last_only ? axis + 1 == x.rank() : OneIn(2)) axes.emplace_back(axis);
    }
    const char* op = Pick({"ReduceSum", "ReduceSum", "ReduceSum", "ReduceMax", "ReduceMin"});
    x = AsNumber(x);
    if (OneIn(8)) op = IsInteger(x.dtype()) ? "ReduceProd" : "ReduceMean";
    return b_.Add(op, {x}, {{"axis", axes}, {"keep_dims", !OneIn(3)}});
  }

  void Shuffle(std::vector<Dim>& items) {
    for (int i = items.size() - 1; i > 0; --i) std::swap(items[i], items[Below(i + 1)]);
  }

  Value Transpose(Value x) {
    std::vector<Dim> order;
    for (int axis = 0; axis < x.rank(); ++axis) order.emplace_back(axis);
    Shuffle(order);
    return b_.Add(Op::kTranspose, {x}, {{"perm", order}});
  }

  Value Slice(Value x) {
    std::vector<Dim> begin(x.rank()), size = x.shape(), step(x.rank(), 1);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t length = Bound(size[axis]);
      if (length == 0 || OneIn(2)) continue;
      const int64_t skipped = Below(length);
      const int64_t stride = Pick({1, 1, 1, 2, 3});
      const bool reverses = OneIn(4);
      begin[axis] = reverses ? size[axis] - 1 - skipped : skipped;
      step[axis] = reverses ? -stride : stride;
      size[axis] = OneIn(2) ? CeilDiv(size[axis] - skipped, stride)
                            : 1 + Below((length - skipped + stride - 1) / stride);
    }
    return b_.Add(Op::kSlice, {x}, {{"begin", begin}, {"size", size}, {"step", step}});
  }

  Value Concat(Value x) {
    const int64_t axis = Below(x.rank());
    std::vector<Value> pieces = {x};
    for (int count = 1 + Below(2); count > 0; --count) {
      Shape shape = x.shape();
      Value piece = Recent();
      if (piece.shape() != shape) {
        shape[axis] = Below(5);
        piece = BroadcastTo(Constant(x.dtype(), {}), shape);
      }
      pieces.insert(OneIn(2) ? pieces.begin() : pieces.end(), Cast(piece, x.dtype()));
    }
    return b_.Add(Op::kConcat, pieces, {{"axis", axis}});
  }

  Value Gather(Value x) {
    const int64_t axis = Below(x.rank());
    const Shape data = x.shape();
    if (Bound(data[axis]) == 0) return x;
    const int64_t batch_dims = OneIn(2) ? 0 : Below(axis + 1);
    Shape shape(data.begin(), data.begin() + batch_dims);
    shape.emplace_back(Pick({1, 3, 16, 21, Elements(data) / Bound(data[axis]) < 100 ? 70 : 2}));
    // Scattered, but exact and in range.
    const Value count = b_.Add(Op::kIota, {}, {{"shape", shape}, {"axis", Below(shape.size())}});
    const Value limit = b_.Scalar(DType::kInt64, Bound(data[axis]));
    const Value indices = Cast(b_.Add(Op::kFloorMod, {count * count + 5, limit}),
                               Pick({DType::kInt32, DType::kInt64}));
    return b_.Add(Op::kGather, {x, indices}, {{"axis", axis}, {"batch_dims", batch_dims}});
  }

  // Back to where a Gather took the updates from.
  Value Scatter(Value x) {
    if (x.dtype() == DType::kComplex64) x = AsFloat(x);
    if (on_chip_) x = AsNumber(x);
    const Value taken = Gather(x);
    if (taken.id == x.id) return x;
    const Value indices = {&b_, taken.node().operands[1]};
    Attributes attributes = taken.node().attributes;
    attributes.Set("reduction", on_chip_ ? Pick({"overwrite", "add", "add", "mul"})
                                         : Pick({"overwrite", "add", "add", "mul", "max", "min"}));
    const Value place =
        b_.Add(Op::kIota, {}, {{"shape", taken.shape()}, {"axis", attributes.Int("axis")}});
    const Value updates = b_.Add(Op::kMaximum, {taken, Cast(place - 2, x.dtype())});
    return b_.Add(Op::kScatter, {x, indices, OneIn(3) ? taken : updates}, attributes);
  }

  Value CumSum(Value x) {
    return b_.Add(Op::kCumSum, {x.dtype() == DType::kComplex64 ? x : AsNumber(x)},
                  {{"axis", Below(x.rank())}, {"exclusive", OneIn(3)}, {"reverse", OneIn(3)}});
  }

  Value Pad(Value x) {
    Shape head(x.rank()), tail(x.rank());
    const int axis = Below(x.rank());
    if (Bound(x.shape()[axis]) < 2) return x;
    head[axis] = Below(5) - 1;
    tail[axis] = Below(4);
    const char* mode = Pick({"constant", "reflect", "edge", "wrap"});
    return b_.Add("Pad", {x}, {{"head", head}, {"tail", tail}, {"mode", mode}});
  }

  // A batch of images that are not empty, or nothing.
  std::optional<Value> AsImage(Value x) {
    if (x.rank() > 5 || Elements(x.shape()) > 20'000) return std::nullopt;
    if (on_chip_ && x.rank() > 4) return std::nullopt;
    Shape shape = x.shape();
    while (shape.size() < 3) shape.insert(shape.begin(), 1);
    if (Bound(ElementCount(std::span(shape).subspan(1))) == 0) return std::nullopt;
    x = Reshape(x, shape);
    return OneIn(3) && Bound(shape[0]) > 0 ? Transpose(x) : x;
  }

  struct Window {
    Shape size, strides, dilation, pad_list;
  };

  Window RandomWindow(const Shape& image) {
    Window window;
    for (const Dim& length : std::span(image).subspan(2)) {
      const int64_t head = Pick({0, 0, 1, 1, 2}), tail = OneIn(3) ? Below(3) : head;
      const int64_t dilation = Pick({1, 1, 1, 1, 2}), room = head + Bound(length) + tail;
      window.size.emplace_back(std::min<int64_t>(Pick({1, 2, 3, 3, 4}), (room - 1) / dilation + 1));
      window.strides.emplace_back(Pick({1, 2, 2, 3}));
      window.dilation.emplace_back(dilation);
      window.pad_list.insert(window.pad_list.end(), {head, tail});
    }
    return window;
  }

  Value Pool(Value given) {
    const bool averages = OneIn(2), is_gradient = OneIn(3);
    const auto x = AsImage(averages || is_gradient ? AsFloat(given) : AsNumber(given));
    if (!x) return given;
    const Window window = RandomWindow(x->shape());
    Attributes attributes = {
        {"kernel_size", window.size},  {"strides", window.strides},
        {"dilation", window.dilation}, {"pad_list", window.pad_list},
        {"ceil_mode", OneIn(4)},       {"pad_mode", Pick({"PAD", "PAD", "PAD", "SAME"})}};
    if (averages) attributes.Set("count_include_pad", OneIn(2));
    if (!averages && !is_gradient && OneIn(2)) {
      return Element(b_.Add("MaxPoolWithArgmax", {*x}, attributes), 1);
    }
    const Value y = b_.Add(averages ? "AvgPool" : "MaxPool", {*x}, attributes);
    return is_gradient ? b_.Add(averages ? "AvgPoolGrad" : "MaxPoolGrad", {*x, y, y}, attributes)
                       : y;
  }

  Value Convolve(Value given) {
    const auto x = AsImage(IsHalf(given.dtype()) ? given : Cast(given, DType::kFloat32));
    if (!x || !x->shape()[1].is_constant() || Bound(x->shape()[1]) > 130) return given;
    const int64_t channels = Bound(x->shape()[1]);
    const int64_t groups = OneIn(5) ? channels : channels % 2 == 0 && OneIn(3) ? 2 : 1;
    const Window window = RandomWindow(x->shape());
    Shape shape = window.size;
    shape.insert(shape.begin(), {groups * (1 + Below(groups > 2 ? 2 : 18)), channels / groups});
    const Value filter = b_.Constant(RandomTensor(x->dtype(), shape, 0));
    Attributes attributes = {{"stride", window.strides},
                             {"dilation", window.dilation},
                             {"pad_list", window.pad_list},
                             {"group", groups}};
    const Value y = b_.Add(Op::kConv2D, {*x, filter}, attributes);
    if (OneIn(3)) return y;
    const bool of_filter = OneIn(2);
    attributes.Set("shape", of_filter ? shape : x->shape());
    return of_filter ? b_.Add(Op::kConv2DBackpropFilter, {y, *x}, attributes)
                     : b_.Add(Op::kConv2DBackpropInput, {y, filter}, attributes);
  }

  Value MatMul(Value x) {
    if (x.rank() < 2 || Elements(x.shape()) > 20'000) return x;
    x = AsFloat(x);
    Value y = Recent();
    y = y.shape() == x.shape() ? Cast(y, x.dtype()) : x;
    const bool transposes_left = OneIn(2);
    return b_.Add(Op::kMatMul, {x, y},
                  {{"transpose_a", transposes_left}, {"transpose_b", !transposes_left}});
  }

  std::mt19937_64 random_;
  bool on_chip_;
  double max_elements_;
  // The sizes that the symbols a, b and c will have.
  std::array<int64_t, 3> symbols_;
  bool uses_symbols_;
  bool uses_special_values_;
  Builder b_;
  std::vector<Value> inputs_;
  std::vector<Tensor> tensors_;
  std::vector<Value> values_;
};

}  // namespace

RandomCase GenerateCase(uint64_t seed, int max_steps, bool on_chip) {
  return Generator(seed, on_chip).Run(max_steps);
}

}  // namespace kiln
