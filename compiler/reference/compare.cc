#include "compiler/reference/compare.h"

#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/reference/array.h"

namespace kiln {
namespace {

using reference::Array;
using reference::Element;
using reference::kChunk;

// How many times its bound, or a ULP if it has none, `got` is away. Zero if it is right.
double Excess(DType dtype, Element got, Element want) {
  if (got.integer == want.integer || want.undecided()) return 0;
  if (!IsFloat(dtype)) return INFINITY;
  if (reference::Identical(got.real, want.real)) return 0;
  const double distance = std::abs(got.real - want.real);
  if (!want.exact() && distance <= want.bound) return 0;
  if (!std::isfinite(distance)) return INFINITY;
  return 1 + distance / std::max(want.bound, reference::Format::Of(dtype).Ulp(want.real) / 2);
}

std::string ElementText(DType dtype, Element x) {
  if (IsFloat(dtype)) return absl::StrFormat("%.*g", dtype == DType::kFloat64 ? 17 : 9, x.real);
  return dtype == DType::kUint64 ? absl::StrCat(static_cast<uint64_t>(x.integer))
                                 : absl::StrCat(x.integer);
}

std::string IndexText(int64_t position, reference::Sizes shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    position /= std::exchange(*size, position % *size);
  }
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

class Judge {
 public:
  absl::Status Add(std::string_view role, absl::Span<const Reference::Result> wanted,
                   absl::Span<const Tensor> got) {
    if (got.size() != wanted.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("got ", got.size(), " ", role, "s, but the graph has ", wanted.size()));
    }
    for (size_t i = 0; i < got.size(); ++i) {
      const auto& [name, value, bound, is_result] = wanted[i];
      const std::string label = name.empty()
                                    ? absl::StrCat(role, " ", i)
                                    : absl::StrCat(role, " \"", absl::Utf8SafeCEscape(name), "\"");
      if (got[i].type() != value.type()) {
        return absl::InvalidArgumentError(absl::StrCat(label, " is ", got[i].type().ToString(),
                                                       ", not ", value.type().ToString()));
      }
      // An input that the graph leaves alone is no result, and counts only if it has changed.
      if (!is_result && got[i].bytes() == value.bytes()) continue;
      const Array actual = Array::Of(got[i]), expected = Array::Of(value, bound);
      for (int part = 0; part < actual.parts(); ++part)
        Add(label, actual.Part(part), expected.Part(part));
    }
    return absl::OkStatus();
  }

  const Comparison& comparison() const { return comparison_; }

 private:
  void Add(const std::string& label, const Array& actual, const Array& expected) {
    reference::Stream actual_stream(actual), expected_stream(expected);
    Element got[kChunk], want[kChunk];
    const int64_t elements = actual.elements();
    comparison_.elements += elements;
    for (int64_t done = 0; done < elements; done += kChunk) {
      const int64_t count = std::min(kChunk, elements - done);
      actual_stream.Read(got, count);
      expected_stream.Read(want, count);
      for (int64_t i = 0; i < count; ++i) {
        const double excess = Excess(actual.dtype, got[i], want[i]);
        comparison_.undecided += want[i].undecided();
        comparison_.wrong += excess != 0;
        if (excess <= worst_) continue;
        worst_ = excess;
        comparison_.worst = {label, IndexText(done + i, actual.shape),
                             ElementText(actual.dtype, got[i]), ElementText(actual.dtype, want[i]),
                             want[i].bound};
      }
    }
  }

  Comparison comparison_;
  double worst_ = 0;
};

}  // namespace

std::string Comparison::ToString() const {
  const std::string open = undecided == 0 ? "" : absl::StrCat(" (", undecided, " undecided)");
  if (!worst) return absl::StrCat(elements - undecided, " elements agree with the reference", open);
  return absl::StrFormat(
      "%d of %d elements differ from the reference%s; the worst is %s at %s: got %s, want %s "
      "within %.3g",
      wrong, elements, open, worst->tensor, worst->index, worst->got, worst->want, worst->bound);
}

absl::Status Comparison::ToStatus() const {
  return ok() ? absl::OkStatus() : absl::DataLossError(ToString());
}

absl::StatusOr<Comparison> Compare(const Reference& reference, absl::Span<const Tensor> outputs,
                                   absl::Span<const Tensor> inputs) {
  Judge judge;
  ABSL_RETURN_IF_ERROR(judge.Add("output", reference.outputs, outputs));
  if (!inputs.empty()) ABSL_RETURN_IF_ERROR(judge.Add("input", reference.inputs, inputs));
  return judge.comparison();
}

}  // namespace kiln
