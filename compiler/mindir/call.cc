#include "compiler/mindir/call.h"

#include <algorithm>
#include <variant>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/info/options.h"
#include "compiler/info/type_id.h"
#include "compiler/ir/ops/rules.h"

namespace kiln::mindir {
namespace {

using enum AttributeKind;
using enum Item::Mark;

// Attributes that guide MindSpore's own compiler, or repeat what the operands and types say.
constexpr std::string_view kWithoutEffect[] = {"DstT",
                                               "IsFeatureMapInputList",
                                               "IsFeatureMapOutput",
                                               "N",
                                               "SrcT",
                                               "T",
                                               "cust_aicpu",
                                               "dyn_input_sizes",
                                               "in_strategy",
                                               "inputNums",
                                               "input_is_dynamic_shape",
                                               "input_names",
                                               "input_real_tuple",
                                               "io_format",
                                               "is_dynamic_shape",
                                               "is_load",
                                               "n",
                                               "num",
                                               "num_split",
                                               "only_depend_shape",
                                               "out_strategy",
                                               "output_is_dynamic_shape",
                                               "output_names",
                                               "output_real_tuple",
                                               "padding_switched",
                                               "primitive_function",
                                               "recompute",
                                               "recompute_comm_op",
                                               "side_effect_io",
                                               "side_effect_mem",
                                               "side_effect_propagate",
                                               "size_splits",
                                               "slice_activation",
                                               "use_locking",
                                               "variable_length_inputs"};

// Options that no rule takes, with the value at which they do nothing.
constexpr std::pair<std::string_view, double> kNeutralValues[] = {
    {"align_corners", 0}, {"base", -1},          {"data_format", 0}, {"decimals", 0},
    {"format", 0},        {"gradient_scale", 1}, {"is_result", 0},   {"mode", 1},
    {"offset_x", 0},      {"scale", 1},          {"sens", 1},        {"shift", 0}};

bool HasNoEffect(std::string_view name, const Item& value) {
  if (value.is(kNone) || IsAnnotation(name) || std::ranges::count(kWithoutEffect, name) != 0) {
    return true;
  }
  if (value.text() != nullptr) {
    return name.ends_with("format") && (*value.text() == "NCHW" || *value.text() == "NCDHW");
  }
  const std::optional<double> number = value.AsReal();
  return number && std::ranges::count(kNeutralValues, std::pair(name, *number)) != 0;
}

std::optional<Attribute> ToAttribute(const Item& item, std::string_view name, AttributeKind kind) {
  if (item.text()) return std::string(*item.text());
  if (item.truth()) return kind == kBool ? Attribute(*item.truth()) : int64_t{*item.truth()};
  if (kind == kReal) return item.AsReal();
  std::optional<std::vector<Dim>> sizes = item.AsSizes();
  if (!sizes || (kind != kText && kind != kDType)) return sizes;
  if (sizes->size() != 1 || !sizes->front().is_constant()) return std::nullopt;
  if (kind == kText) return info::Enumerator(name, sizes->front().constant());
  const std::optional<DType> dtype = info::FromTypeId(sizes->front().constant());
  return dtype ? std::optional(DTypeAttribute(*dtype)) : std::nullopt;
}

// For each operand, the option that it is, or "_".
std::vector<std::string_view> OperandNames(const Rule& rule, size_t count) {
  std::vector<std::string_view> names = absl::StrSplit(rule.operands, ' ', absl::SkipEmpty());
  const OpDef* def = names.empty() ? FindOp(rule.target.empty() ? rule.op : rule.target) : nullptr;
  names.resize(count, "_");
  if (def == nullptr) return names;
  for (const AttributeDef& option : def->attributes) {
    if (option.operand >= 0 && option.operand < count) names[option.operand] = option.name;
  }
  return names;
}

}  // namespace

Call::Call(Builder& builder, const Rule& rule, absl::Span<const Item> operands, Options attributes,
           std::optional<DType> declared_dtype)
    : b_(builder), rule_(rule), declared_dtype_(declared_dtype) {
  while (!operands.empty() && operands.back().is(kState)) operands.remove_suffix(1);
  const std::vector<std::string_view> names = OperandNames(rule, operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (names[i] == "_") {
      items_.push_back(operands[i]);
    } else {
      options_.push_back({names[i], operands[i]});
    }
  }
  for (auto& [name, value] : attributes) options_.push_back({name, std::move(value)});
}

const Item& Call::item(size_t index) {
  static const absl::NoDestructor<Item> kAbsent;
  items_read_ = std::max(items_read_, index + 1);
  return index < items_.size() ? items_[index] : *kAbsent;
}

std::vector<Value> Call::values() {
  items_read_ = items_.size();
  absl::Span<const Item> given = items_;
  while (!given.empty() && given.back().is(kNone)) given.remove_suffix(1);
  if (given.size() == 1 && given[0].tuple()) given = *given[0].tuple();
  std::vector<Value> values;
  for (const Item& operand : given) values.push_back(operand.AsValue(b_));
  return values;
}

Item Call::Take(std::string_view name) {
  const Option* found = nullptr;
  for (Option& option : options_) {
    const bool is_exact = option.name == name;
    if (!is_exact && std::ranges::count(info::kOtherNames, std::pair(name, option.name)) == 0) {
      continue;
    }
    option.is_taken = true;
    if (found == nullptr || (is_exact && found->name != name)) found = &option;
  }
  return found ? found->value : Item();
}

void Call::Unreadable(std::string_view name, std::string_view wanted) {
  b_.Fail(absl::StrCat("its `", name, "` must be ", wanted));
}

std::optional<Attribute> Call::TakeAs(std::string_view name, AttributeKind kind) {
  const Item value = Take(name);
  if (value.is(kNone)) return std::nullopt;
  std::optional<Attribute> attribute = ToAttribute(value, name, kind);
  if (!attribute)
    Unreadable(name, value.data() ? "known before the model runs" : "of a known kind");
  return attribute;
}

std::vector<Dim> Call::Sizes(std::string_view name) {
  std::optional<std::vector<Dim>> sizes = Take(name).AsSizes();
  if (!sizes) Unreadable(name, "integers that follow from constants and shapes");
  return std::move(sizes).value_or(Shape());
}

Dim Call::Size(std::string_view name, std::optional<Dim> otherwise) {
  const Item value = Take(name);
  if (value.is(kNone) && otherwise) return *otherwise;
  if (value.truth()) return *value.truth();
  const std::optional<std::vector<Dim>> sizes = value.AsSizes();
  if (sizes && sizes->size() == 1) return sizes->front();
  Unreadable(name, "an integer that follows from constants and shapes");
  return 1;
}

int64_t Call::Int(std::string_view name, std::optional<int64_t> otherwise) {
  const Dim size = Size(name, otherwise);
  if (size.is_constant()) return size.constant();
  Unreadable(name, "a constant");
  return 1;
}

double Call::Real(std::string_view name, std::optional<double> otherwise) {
  const Item value = Take(name);
  const std::optional<double> number = value.is(kNone) ? otherwise : value.AsReal();
  if (!number) Unreadable(name, "a constant number");
  return number.value_or(1);
}

std::string Call::Text(std::string_view name, std::string_view otherwise) {
  const Attribute value = TakeAs(name, kText).value_or(std::string(otherwise));
  if (const auto* text = std::get_if<std::string>(&value)) return absl::AsciiStrToUpper(*text);
  Unreadable(name, "text");
  return "";
}

DType Call::Dtype(std::string_view name, DType otherwise) {
  const Attribute value = TakeAs(name, kDType).value_or(DTypeAttribute(otherwise));
  const auto* text = std::get_if<std::string>(&value);
  const absl::StatusOr<DType> dtype = ParseDType(text ? *text : "");
  if (!dtype.ok()) Unreadable(name, "an element type");
  return dtype.value_or(otherwise);
}

int Call::Axis(std::string_view name, int rank, std::optional<int64_t> otherwise) {
  const absl::StatusOr<int> axis = ops::NormalAxis(Int(name, otherwise), rank);
  if (!axis.ok()) b_.Fail(axis.status().message());
  return axis.value_or(0);
}

Value Call::Add(std::string_view op, Operands operands, Attributes given) {
  if (const OpDef* def = FindOp(op)) {
    for (const AttributeDef& attribute : def->attributes) {
      if (given.Find(attribute.name) != nullptr) continue;
      std::optional<Attribute> value = TakeAs(attribute.name, attribute.kind);
      if (value) given.Set(attribute.name, *std::move(value));
    }
  }
  return b_.Add(op, operands, std::move(given));
}

void Call::CheckAllHonoured() {
  for (size_t i = items_read_; i < items_.size(); ++i) {
    if (!items_[i].is(kNone)) b_.Fail("it has more operands than are supported");
  }
  for (const Option& option : options_) {
    if (option.is_taken || HasNoEffect(option.name, option.value)) continue;
    b_.Fail(absl::StrCat("its option `", absl::Utf8SafeCEscape(option.name),
                         "` is not supported with the value that it has"));
  }
}

}  // namespace kiln::mindir
