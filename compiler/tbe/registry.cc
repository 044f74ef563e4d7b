#include "compiler/tbe/registry.h"

#include <algorithm>
#include <memory_resource>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/info/json.h"

namespace kiln::tbe {
namespace {

absl::StatusOr<ParamType> ReadParamType(const Json& json) {
  if (json["param_type"].is_null()) return ParamType::kRequired;
  const std::string_view text = json["param_type"].text();
  for (ParamType type : {ParamType::kRequired, ParamType::kOptional, ParamType::kDynamic}) {
    if (absl::EqualsIgnoreCase(text, Name(type))) return type;
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown param_type '", text, "'"));
}

absl::StatusOr<std::vector<Parameter>> ReadParameters(const Json& list) {
  std::vector<Parameter> parameters;
  for (const Json& json : list.children()) {
    ABSL_ASSIGN_OR_RETURN(const ParamType type, ReadParamType(json));
    parameters.push_back(
        {std::string(json["name"].text()), type, std::string(json["reshape_type"].text())});
  }
  return parameters;
}

absl::StatusOr<RegisteredOp> ReadOp(const Json& json) {
  RegisteredOp op{.name = std::string(json["op_name"].text()),
                  .kernel_name = std::string(json["kernel_name"].text()),
                  .fusion_type = std::string(json["fusion_type"].text()),
                  .dynamic_shape = json["dynamic_shape"].integer() != 0};
  const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (op.kernel_name.empty() || !std::ranges::all_of(op.kernel_name, is_word)) {
    return absl::InvalidArgumentError("`kernel_name` must be letters, digits and underscores");
  }
  ABSL_ASSIGN_OR_RETURN(op.inputs, ReadParameters(json["inputs"]));
  ABSL_ASSIGN_OR_RETURN(op.outputs, ReadParameters(json["outputs"]));
  for (const Json& entry : json["attr"].children()) {
    ABSL_ASSIGN_OR_RETURN(const ParamType type, ReadParamType(entry));
    RegisteredAttribute& attribute = op.attributes.emplace_back();
    attribute.name = entry["name"].text();
    attribute.type = entry["type"].text();
    attribute.required = type == ParamType::kRequired;
    const std::string_view text = entry["default_value"].text();
    if (!text.empty() && text != "None") attribute.default_value = text;
  }
  for (const Json& row : json["dtype_format"].children()) {
    std::vector<DTypeAndFormat>& signature = op.signatures.emplace_back();
    for (const Json& pair : row.children()) {
      if (pair.children().size() != 2) break;
      signature.push_back(
          {std::string(pair.children()[0].text()), std::string(pair.children()[1].text())});
    }
    if (signature.size() != op.inputs.size() + op.outputs.size()) {
      return absl::InvalidArgumentError("`dtype_format` needs a pair for each input and output");
    }
  }
  return op;
}

}  // namespace

std::string_view Name(ParamType type) {
  constexpr std::string_view kNames[] = {"required", "optional", "dynamic"};
  return kNames[static_cast<int>(type)];
}

absl::Status Registry::AddEntries(std::string_view json) {
  std::pmr::monotonic_buffer_resource arena;
  ABSL_ASSIGN_OR_RETURN(const Json root, Json::Parse(json, arena));
  for (const Json& entry : root.AsList()) {
    const std::string_view name = entry["op_name"].text();
    if (name.empty()) return absl::InvalidArgumentError("an entry has no `op_name`");
    if (!absl::EqualsIgnoreCase(entry["imply_type"].text(), "TBE")) continue;
    absl::StatusOr<RegisteredOp> op = ReadOp(entry);
    if (!op.ok())
      return absl::InvalidArgumentError(absl::StrCat(name, ": ", op.status().message()));
    ops_[name].push_back(*std::move(op));
  }
  return absl::OkStatus();
}

absl::StatusOr<Registry> Registry::Parse(std::string_view text) {
  text = absl::StripPrefix(text, "\xEF\xBB\xBF");
  const std::string_view content = absl::StripAsciiWhitespace(text);
  const std::string_view first_line = content.substr(0, content.find('\n'));
  Registry registry;
  if (!absl::StripAsciiWhitespace(first_line).ends_with('}') || content.starts_with('[')) {
    ABSL_RETURN_IF_ERROR(registry.AddEntries(text));
    return registry;
  }
  int number = 0;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    if (absl::Status status = registry.AddEntries(line); !status.ok()) {
      return absl::Status(status.code(), absl::StrCat("line ", number, ": ", status.message()));
    }
  }
  return registry;
}

const RegisteredOp* Registry::Find(std::string_view name, bool dynamic_shape) const {
  const auto found = ops_.find(name);
  if (found == ops_.end()) return nullptr;
  const auto best = std::ranges::find(found->second, dynamic_shape, &RegisteredOp::dynamic_shape);
  return best != found->second.end() ? &*best : &found->second.front();
}

}  // namespace kiln::tbe
