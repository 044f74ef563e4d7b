#include "compiler/mindir/item.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "compiler/frontend/sizes.h"

namespace kiln::mindir {

Item Item::Grouped(Group group) {
  for (const Item& element : group.elements) {
    const Group* inner = element.group();
    group.depth = std::max(group.depth, inner ? inner->depth + 1 : 1);
    group.total_elements += inner ? inner->total_elements + 1 : 1;
  }
  return Of(std::make_shared<const Group>(std::move(group)));
}

Item Item::Tuple(std::vector<Item> elements) { return Grouped({.elements = std::move(elements)}); }

Item Item::Function(std::string_view name, std::vector<Item> arguments) {
  return Grouped({name, std::move(arguments)});
}

Item Item::Sizes(std::span<const Dim> sizes) {
  std::vector<Item> elements(sizes.size());
  std::ranges::transform(sizes, elements.begin(), Size);
  return Tuple(std::move(elements));
}

const Item::Group* Item::group() const {
  const auto* group = std::get_if<std::shared_ptr<const Group>>(&content_);
  return group ? group->get() : nullptr;
}

const std::vector<Item>* Item::tuple() const {
  return group() && !group()->function ? &group()->elements : nullptr;
}

bool Item::is(Mark mark) const {
  const Mark* own = std::get_if<Mark>(&content_);
  return own != nullptr && *own == mark;
}

std::optional<std::vector<Dim>> Item::AsSizes() const {
  if (size()) return std::vector{*size()};
  if (data()) return data()->sizes;
  if (!tuple()) return std::nullopt;
  std::vector<Dim> sizes;
  for (const Item& element : *tuple()) {
    const std::optional<std::vector<Dim>> part = element.AsSizes();
    if (!part) return std::nullopt;
    sizes.insert(sizes.end(), part->begin(), part->end());
  }
  return sizes;
}

std::optional<double> Item::AsReal() const {
  if (real()) return *real();
  if (truth()) return *truth();
  if (size() && size()->is_constant()) return size()->constant();
  const Tensor* literal = data() ? data()->value.node().literal.get() : nullptr;
  if (literal && literal->elements() == 1 && literal->dtype() != DType::kComplex64) {
    return literal->GetReal(0);
  }
  return std::nullopt;
}

Value Item::AsValue(Builder& b) const {
  if (data()) return data()->value;
  if (size()) return SizeScalar(b, *size());
  if (truth()) return b.Scalar(DType::kBool, *truth());
  if (!real()) return b.Fail("an operand is neither a tensor nor a number");
  const double number = *real();
  const bool is_single =
      !std::isfinite(number) || (std::abs(number) <= std::numeric_limits<float>::max() &&
                                 static_cast<float>(number) == number);
  return b.Scalar(is_single ? DType::kFloat32 : DType::kFloat64, number);
}

}  // namespace kiln::mindir
