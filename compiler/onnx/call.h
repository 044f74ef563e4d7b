#ifndef KILN_COMPILER_ONNX_CALL_H_
#define KILN_COMPILER_ONNX_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/op_table.h"
#include "compiler/onnx/folder.h"

namespace kiln::onnx_import {

// One ONNX node, as the mapping of its op sees it.
class Call {
 public:
  // A tensor, or a list of floats, is a constant of the graph.
  using AttributeValue = std::variant<int64_t, double, std::string, std::vector<int64_t>, Value>;

  // An input that is left out is not ok().
  Call(Builder& b, const Folder& folder, int opset, std::vector<Value> inputs, int output_count)
      : b_(b),
        folder_(folder),
        opset_(opset),
        inputs_(std::move(inputs)),
        output_count_(output_count) {}

  Builder& builder() const { return b_; }
  int opset() const { return opset_; }
  int output_count() const { return output_count_; }
  Value Add(std::string_view op, Operands operands, Attributes attributes = {}) const {
    return b_.Add(op, operands, std::move(attributes));
  }

  bool Has(size_t input) const { return input < inputs_.size() && inputs_[input].ok(); }
  // Requires Has(input), which holds for those that the op's mapping says it needs.
  Value operator[](size_t input) const { return inputs_[input]; }
  // Without those that are left out.
  std::vector<Value> inputs() const;

  // The value of an input, if it is the same at every launch.
  const Tensor* Literal(size_t input) const { return folder_.Literal(inputs_[input]); }
  // For inputs that decide a shape, and so must follow from constants and the sizes of tensors.
  absl::StatusOr<std::vector<Dim>> Sizes(size_t input) const;
  absl::StatusOr<Dim> Size(size_t input) const;
  // A list that was an attribute in older opsets, and is an input now. Nothing if it is neither.
  absl::StatusOr<std::optional<std::vector<Dim>>> List(std::string_view attribute, size_t input);
  absl::StatusOr<std::optional<std::vector<int64_t>>> Numbers(std::string_view attribute,
                                                              size_t input);

  void SetAttribute(std::string_view name, AttributeValue value);
  // These mark the attribute as understood. One of another type fails the builder.
  template <typename T>
  std::optional<T> Find(std::string_view name) {
    const AttributeValue* value = Use(name);
    if (value == nullptr) return std::nullopt;
    if (std::holds_alternative<T>(*value)) return std::get<T>(*value);
    b_.Fail(std::string("attribute ").append(name).append(" has the wrong type"));
    return std::nullopt;
  }
  int64_t Int(std::string_view name, int64_t absent) {
    return Find<int64_t>(name).value_or(absent);
  }
  bool Flag(std::string_view name, bool absent = false) { return Int(name, absent) != 0; }
  double Real(std::string_view name, float absent) { return Find<double>(name).value_or(absent); }
  std::string Text(std::string_view name, std::string_view absent) {
    return Find<std::string>(name).value_or(std::string(absent));
  }
  std::vector<int64_t> Ints(std::string_view name, const std::vector<int64_t>& absent = {}) {
    return Find<std::vector<int64_t>>(name).value_or(absent);
  }
  void Ignore(std::string_view name) { Use(name); }
  // An attribute that the mapping did not ask for may change the result, so it is an error.
  absl::Status CheckAttributesUnderstood() const;

 private:
  struct Entry {
    std::string_view name;
    AttributeValue value;
    bool used = false;
  };

  const AttributeValue* Use(std::string_view name);

  Builder& b_;
  const Folder& folder_;
  int opset_;
  std::vector<Value> inputs_;
  int output_count_;
  std::vector<Entry> attributes_;
};

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_CALL_H_
