#include "compiler/tbe/binding.h"

#include <algorithm>
#include <span>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/ir/ops/device_format.h"

namespace kiln::tbe {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// `dynamic_sizes` has the count of each dynamic parameter, in order.
absl::Status Distribute(std::string_view role, const std::vector<Parameter>& parameters,
                        std::span<const OpTensor> tensors, std::span<const Dim> dynamic_sizes,
                        std::vector<BoundParameter>& bound) {
  for (const Parameter& parameter : parameters) {
    int64_t count = parameter.type == ParamType::kOptional && tensors.empty() ? 0 : 1;
    if (parameter.type == ParamType::kDynamic) {
      if (dynamic_sizes.empty()) {
        return Invalid("dyn_input_sizes has no entry left for the dynamic ", role, " '",
                       parameter.name, "'");
      }
      count = dynamic_sizes.front().constant();
      dynamic_sizes = dynamic_sizes.subspan(1);
    }
    if (count < 0 || count > std::ssize(tensors)) {
      return Invalid("the registry's ", role, " '", parameter.name, "' needs ", count,
                     " more tensors, but the node has ", tensors.size());
    }
    bound.push_back({&parameter, {tensors.begin(), tensors.begin() + count}});
    tensors = tensors.subspan(count);
  }
  if (tensors.empty()) return absl::OkStatus();
  return Invalid("the node has ", tensors.size(), " more ", role, "s than the registry lists");
}

bool IsPlain(const DTypeAndFormat& slot) {
  return slot.format.empty() || IsPlainFormat(slot.format);
}

bool Accepts(const std::vector<DTypeAndFormat>& signature,
             const std::vector<BoundParameter>& bound) {
  for (size_t i = 0; i < bound.size(); ++i) {
    const auto& [dtype, format] = signature[i];
    for (const OpTensor& tensor : bound[i].tensors) {
      if (!dtype.empty() && dtype != Name(tensor.type.dtype) && !tensor.value) return false;
      if (!IsPlain(signature[i]) && !DeviceShape(tensor.type, format).ok()) return false;
    }
  }
  return true;
}

void ChooseFormats(const RegisteredOp& entry, std::vector<BoundParameter>& bound) {
  const std::vector<DTypeAndFormat>* best = nullptr;
  for (const std::vector<DTypeAndFormat>& signature : entry.signatures) {
    if (!Accepts(signature, bound)) continue;
    if (best == nullptr || std::ranges::all_of(signature, IsPlain)) best = &signature;
  }
  for (size_t i = 0; i < bound.size(); ++i) {
    for (OpTensor& tensor : bound[i].tensors) {
      if (!tensor.format.empty()) continue;
      tensor.format = best == nullptr || IsPlain((*best)[i]) ? "DefaultFormat" : (*best)[i].format;
    }
  }
}

// The graph engine's number for an element type.
int64_t EngineTypeId(DType dtype) {
  constexpr int64_t kInDTypeOrder[] = {12, 2, 6, 3, 9, 4, 7, 8, 10, 1, 27, 0, 11, 16};
  return kInDTypeOrder[static_cast<int>(dtype) - static_cast<int>(DType::kBool)];
}

const Attribute* FindAttribute(const Attributes& attributes, std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
      {"transpose_x1", "transpose_a"},
      {"transpose_x2", "transpose_b"},
      {"groups", "group"},
      {"n", "dyn_input_sizes"},
      {"N", "dyn_input_sizes"},
      {"output_dtype", "output_type"},
      {"dimension", "axis"},
      {"axes", "axis"},
  };
  if (const Attribute* value = attributes.Find(name)) return value;
  for (const auto& [registered, own] : kOtherNames) {
    if (registered == name) return attributes.Find(own);
  }
  return nullptr;
}

std::optional<Attribute> ParseDefault(std::string_view type, std::string_view text) {
  if (bool flag; type == "bool" && absl::SimpleAtob(text, &flag)) return flag;
  if (int64_t integer; type == "int" && absl::SimpleAtoi(text, &integer)) return integer;
  if (double real; type == "float" && absl::SimpleAtod(text, &real)) return real;
  if (type == "str" || type == "type") return std::string(text);
  if (type != "listInt") return std::nullopt;
  std::vector<Dim> list;
  for (std::string_view item : absl::StrSplit(text, ',')) {
    int64_t integer = 0;
    if (!absl::SimpleAtoi(item, &integer)) return std::nullopt;
    list.push_back(integer);
  }
  return list;
}

Attribute AsRegistered(std::string_view type, const Attribute& value) {
  const auto* list = std::get_if<std::vector<Dim>>(&value);
  const auto* text = std::get_if<std::string>(&value);
  const auto* integer = std::get_if<int64_t>(&value);
  if (type == "int" && list != nullptr && list->size() == 1 && list->front().is_constant()) {
    return list->front().constant();
  }
  if (type == "int" && text != nullptr) {
    if (const absl::StatusOr<DType> dtype = ParseDType(*text); dtype.ok())
      return EngineTypeId(*dtype);
  }
  if (type == "listInt" && integer != nullptr) return std::vector<Dim>{*integer};
  return value;
}

}  // namespace

absl::StatusOr<std::vector<BoundParameter>> BindTensors(const SingleOp& op,
                                                        const RegisteredOp& entry) {
  if (entry.outputs.size() > 1 &&
      std::ranges::count(entry.outputs, ParamType::kDynamic, &Parameter::type) != 0) {
    return Invalid("the registry lists a dynamic output among ", entry.outputs.size(),
                   " outputs, but it must be the only one");
  }
  std::span<const Dim> input_sizes;
  if (const auto* sizes = std::get_if<std::vector<Dim>>(op.attributes.Find("dyn_input_sizes"))) {
    input_sizes = *sizes;
  }
  const Dim output_sizes[] = {std::ssize(op.outputs)};
  std::vector<BoundParameter> bound;
  ABSL_RETURN_IF_ERROR(Distribute("input", entry.inputs, op.inputs, input_sizes, bound));
  ABSL_RETURN_IF_ERROR(Distribute("output", entry.outputs, op.outputs, output_sizes, bound));
  ChooseFormats(entry, bound);
  return bound;
}

absl::StatusOr<std::optional<Attribute>> BindAttribute(const SingleOp& op,
                                                       const RegisteredAttribute& attribute) {
  if (const Attribute* value = FindAttribute(op.attributes, attribute.name)) {
    return AsRegistered(attribute.type, *value);
  }
  if (attribute.default_value) return ParseDefault(attribute.type, *attribute.default_value);
  if (!attribute.required) return std::nullopt;
  return Invalid("the registry requires the attribute '", attribute.name, "'");
}

}  // namespace kiln::tbe
