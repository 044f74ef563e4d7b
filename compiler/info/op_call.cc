#include "compiler/info/op_call.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/info/options.h"
#include "compiler/info/type_id.h"

namespace kiln::info {
namespace {

absl::Status Unreadable(std::string_view option) {
  return absl::InvalidArgumentError(absl::StrCat("cannot read its `", option, "`"));
}

std::optional<Attribute> ReadDims(const Json& json, Symbols& symbols) {
  std::vector<Dim> dims;
  for (const Json& item : json.AsList()) {
    const std::optional<Dim> dim =
        item.is_integer() ? item.integer() : symbols.Evaluate(item.text());
    if (!dim) return std::nullopt;
    dims.push_back(*dim);
  }
  return dims;
}

std::optional<Attribute> ReadAttribute(const Json& json, Symbols& symbols) {
  if (json.is_bool()) return json.integer() != 0;
  if (json.is_integer()) return json.integer();
  if (json.is_number()) return json.real();
  if (json.is_string()) return std::string(json.text());
  if (!json.is_array()) return std::nullopt;
  if (json.children().empty() || !json.children()[0].is_string()) return ReadDims(json, symbols);
  std::vector<std::string> texts;
  for (const Json& item : json.children()) texts.emplace_back(item.text());
  return texts;
}

// The builder converts between the kinds that dumps confuse, such as an integer and a list of one.
std::optional<Attribute> ReadAttribute(const Json& json, const AttributeDef& def,
                                       Symbols& symbols) {
  if (def.kind == AttributeKind::kDims) return ReadDims(json, symbols);
  if (json.is_integer()) {
    if (std::optional<Attribute> text = Enumerator(def.name, json.integer())) return text;
  }
  if (def.kind == AttributeKind::kDType && json.is_integer()) {
    const std::optional<DType> dtype = FromTypeId(json.integer());
    return dtype ? std::optional(DTypeAttribute(*dtype)) : std::nullopt;
  }
  return ReadAttribute(json, symbols);
}

}  // namespace

const Json& OpCall::Option(std::string_view name) const {
  for (const auto& [option, operand] : option_operands) {
    if (option != name || operand->value == nullptr) continue;
    // MindSpore writes an empty tuple as a stray number of shape [0].
    const bool is_empty = operand->shape.size() == 1 && operand->shape[0].integer() == 0;
    return is_empty ? Json::EmptyArray() : *operand->value;
  }
  for (const auto& [option, other] : kOtherNames) {
    if (option == name && op.Attribute(name).is_null()) return op.Attribute(other);
  }
  return op.Attribute(name);
}

std::vector<int64_t> OpCall::Ints(std::string_view name) const {
  std::vector<int64_t> values;
  for (const Json& item : Option(name).AsList()) values.push_back(item.integer());
  return values;
}

absl::StatusOr<std::vector<Dim>> OpCall::Dims(std::string_view name) const {
  std::optional<Attribute> dims = ReadDims(Option(name), symbols);
  if (!dims) return Unreadable(name);
  return std::get<std::vector<Dim>>(*std::move(dims));
}

absl::StatusOr<Value> OpCall::Add(const OpDef& target, Operands operands, Attributes given) const {
  for (const auto& [name, operand] : option_operands) {
    if (operand->value == nullptr && target.FindAttribute(name) && !given.Find(name)) {
      return absl::UnimplementedError(absl::StrCat("its operand `", name, "` must be a constant"));
    }
  }
  for (const AttributeDef& attribute : target.attributes) {
    const Json& json = Option(attribute.name);
    if (json.is_null() || given.Find(attribute.name) != nullptr) continue;
    std::optional<Attribute> value = ReadAttribute(json, attribute, symbols);
    if (!value) return Unreadable(attribute.name);
    given.Set(attribute.name, *std::move(value));
  }
  for (const Json& entry : op.attributes) {
    if (!IsAnnotation(entry["name"].text())) continue;
    if (auto value = ReadAttribute(entry["value"], symbols))
      given.Set(entry["name"].text(), *value);
  }
  if (target.op != Op::kComposite) return b.Add(target.op, operands, std::move(given));
  return b.Add(target.name, operands, std::move(given));
}

}  // namespace kiln::info
