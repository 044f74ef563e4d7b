#include "compiler/ir/attributes.h"

#include <algorithm>
#include <bit>

#include "absl/log/check.h"

namespace kiln {
namespace {

template <typename T>
const T& Get(const Attributes& attributes, std::string_view name) {
  const T* value = std::get_if<T>(attributes.Find(name));
  CHECK(value != nullptr) << "no attribute " << name << " of that kind";
  return *value;
}

}  // namespace

Attribute IntsAttribute(std::span<const int64_t> values) {
  return std::vector<Dim>(values.begin(), values.end());
}

Attribute DTypeAttribute(DType dtype) { return std::string(Name(dtype)); }

bool Identical(const Attribute& a, const Attribute& b) {
  const double *x = std::get_if<double>(&a), *y = std::get_if<double>(&b);
  return x && y ? std::bit_cast<uint64_t>(*x) == std::bit_cast<uint64_t>(*y) : a == b;
}

Attributes::Attributes(std::initializer_list<Entry> entries) {
  entries_.reserve(entries.size());
  for (const auto& [name, value] : entries) Set(name, value);
}

void Attributes::Set(std::string_view name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, std::less(), &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
}

void Attributes::Erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Attribute* Attributes::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

bool Attributes::Bool(std::string_view name) const { return Get<bool>(*this, name); }

int64_t Attributes::Int(std::string_view name) const { return Get<int64_t>(*this, name); }

double Attributes::Real(std::string_view name) const { return Get<double>(*this, name); }

const std::string& Attributes::Text(std::string_view name) const {
  return Get<std::string>(*this, name);
}

DType Attributes::Dtype(std::string_view name) const { return ParseDType(Text(name)).value(); }

const std::vector<Dim>& Attributes::Dims(std::string_view name) const {
  return Get<std::vector<Dim>>(*this, name);
}

std::vector<int64_t> Attributes::Ints(std::string_view name) const {
  std::vector<int64_t> values;
  for (const Dim& dim : Dims(name)) values.push_back(dim.constant());
  return values;
}

const std::vector<std::string>& Attributes::Texts(std::string_view name) const {
  return Get<std::vector<std::string>>(*this, name);
}

bool operator==(const Attributes& a, const Attributes& b) {
  return std::ranges::equal(a, b, [](const Attributes::Entry& x, const Attributes::Entry& y) {
    return x.first == y.first && Identical(x.second, y.second);
  });
}

}  // namespace kiln
