#ifndef KILN_COMPILER_MINDIR_CALL_H_
#define KILN_COMPILER_MINDIR_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/mindir/item.h"
#include "compiler/mindir/rules.h"

namespace kiln::mindir {

using Options = std::vector<std::pair<std::string_view, Item>>;

// One use of an op. It hides whether an option is an attribute, as up to MindSpore 2.2, or an
// operand, and sees to it that none is overlooked. Errors fail the builder, after which every
// function here still returns something harmless.
class Call {
 public:
  Call(Builder& builder, const Rule& rule, absl::Span<const Item> operands, Options attributes,
       std::optional<DType> declared_dtype);

  Builder& b() const { return b_; }
  bool ok() const { return b_.status().ok(); }
  std::string_view op() const { return rule_.op; }
  // The op of the table that the rule names.
  std::string_view target() const { return rule_.target.empty() ? rule_.op : rule_.target; }
  // The element type that the file gives the result.
  std::optional<DType> declared_dtype() const { return declared_dtype_; }

  // The operands that are not options. One that is absent is None.
  const std::vector<Item>& items() const { return items_; }
  const Item& item(size_t index);
  Value x(size_t index) { return item(index).AsValue(b_); }
  // All of them, with a tuple spread out, and without the Nones at the end.
  std::vector<Value> values();

  // These mark the option as honoured. Without a default, it is required.
  Item Take(std::string_view name);
  std::vector<Dim> Sizes(std::string_view name);
  Dim Size(std::string_view name, std::optional<Dim> otherwise = std::nullopt);
  int64_t Int(std::string_view name, std::optional<int64_t> otherwise = std::nullopt);
  double Real(std::string_view name, std::optional<double> otherwise = std::nullopt);
  // In capitals.
  std::string Text(std::string_view name, std::string_view otherwise);
  DType Dtype(std::string_view name, DType otherwise);
  // From 0 to rank - 1.
  int Axis(std::string_view name, int rank, std::optional<int64_t> otherwise = std::nullopt);

  // Adds an op of the table. Whatever else it declares is taken from the options.
  Value Add(std::string_view op, Operands operands, Attributes given = {});

  // Fails if an operand was not read, or an option that may affect the result was not taken.
  void CheckAllHonoured();

 private:
  struct Option {
    std::string_view name;
    Item value;
    bool is_taken = false;
  };

  std::optional<Attribute> TakeAs(std::string_view name, AttributeKind kind);
  void Unreadable(std::string_view name, std::string_view wanted);

  Builder& b_;
  const Rule& rule_;
  std::optional<DType> declared_dtype_;
  std::vector<Item> items_;
  size_t items_read_ = 0;
  // Operands come first, as they override attributes.
  std::vector<Option> options_;
};

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_CALL_H_
