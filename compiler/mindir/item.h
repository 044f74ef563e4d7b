#ifndef KILN_COMPILER_MINDIR_ITEM_H_
#define KILN_COMPILER_MINDIR_ITEM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/ir/builder.h"
#include "tensor/dim.h"

namespace kiln::mindir {

// The value of a MindIR node. Only tensors become nodes of the graph; Python's numbers, tuples and
// functions are worked out while importing. Cheap to copy.
class Item {
 public:
  enum class Mark : uint8_t { kNone, kState, kUnreadable };

  struct Data {
    Value value;
    // True for a Python number that is known only at run time.
    bool is_number = false;
    // The elements of a small integer tensor, if they are known.
    std::optional<std::vector<Dim>> sizes;
  };

  // A tuple; or a function, with the arguments that are bound to it so far.
  struct Group {
    std::optional<std::string_view> function;
    std::vector<Item> elements;
    int depth = 0;
    int64_t total_elements = 0;
  };

  Item(Mark mark = Mark::kNone) : content_(mark) {}
  Item(Value tensor) : content_(Data{tensor}) {}
  Item(Data data) : content_(std::move(data)) {}
  static Item Bool(bool truth) { return Of(truth); }
  static Item Size(Dim size) { return Of(std::move(size)); }
  static Item Real(double number) { return Of(number); }
  // Text is not copied.
  static Item Text(std::string_view text) { return Of(text); }
  static Item Tuple(std::vector<Item> elements);
  static Item Sizes(std::span<const Dim> sizes);
  static Item Function(std::string_view name, std::vector<Item> arguments);

  // These give null for another kind of item.
  const bool* truth() const { return std::get_if<bool>(&content_); }
  const Dim* size() const { return std::get_if<Dim>(&content_); }
  const double* real() const { return std::get_if<double>(&content_); }
  const std::string_view* text() const { return std::get_if<std::string_view>(&content_); }
  const Data* data() const { return std::get_if<Data>(&content_); }
  const Group* group() const;
  const std::vector<Item>* tuple() const;

  bool is(Mark mark) const;
  bool is_tensor() const { return data() != nullptr && !data()->is_number; }

  // An integer, a tuple of them, or a small tensor of them, flattened.
  std::optional<std::vector<Dim>> AsSizes() const;
  // A number, or a constant tensor of one element.
  std::optional<double> AsReal() const;
  // A number becomes a scalar of its natural type. Anything else but a tensor fails the builder.
  Value AsValue(Builder& b) const;

 private:
  template <typename T>
  static Item Of(T content) {
    Item item;
    item.content_.emplace<T>(std::move(content));
    return item;
  }
  static Item Grouped(Group group);

  std::variant<Mark, bool, Dim, double, std::string_view, Data, std::shared_ptr<const Group>>
      content_;
};

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_ITEM_H_
