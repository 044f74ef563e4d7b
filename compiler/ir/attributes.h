#ifndef KILN_COMPILER_IR_ATTRIBUTES_H_
#define KILN_COMPILER_IR_ATTRIBUTES_H_

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tensor/dim.h"
#include "tensor/dtype.h"

namespace kiln {

// A list of integers is a list of constant Dims, and an element type is its name.
using Attribute =
    std::variant<bool, int64_t, double, std::string, std::vector<Dim>, std::vector<std::string>>;

Attribute IntsAttribute(std::span<const int64_t> values);
Attribute DTypeAttribute(DType dtype);
// Like ==, but real numbers are compared by their bits: 0.0 is not -0.0, and a NaN is itself.
bool Identical(const Attribute& a, const Attribute& b);

// A node's attributes, sorted by name.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void Set(std::string_view name, Attribute value);
  void Erase(std::string_view name);
  // Null if absent.
  const Attribute* Find(std::string_view name) const;

  // These require an attribute of that kind. The builder guarantees it for each attribute that the
  // node's op declares.
  bool Bool(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  double Real(std::string_view name) const;
  const std::string& Text(std::string_view name) const;
  DType Dtype(std::string_view name) const;
  const std::vector<Dim>& Dims(std::string_view name) const;
  std::vector<int64_t> Ints(std::string_view name) const;
  const std::vector<std::string>& Texts(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

  // True if the values are Identical.
  friend bool operator==(const Attributes& a, const Attributes& b);

 private:
  std::vector<Entry> entries_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_IR_ATTRIBUTES_H_
