#include "compiler/ir/op_table.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "compiler/ir/nearest_name.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/rules.h"

namespace kiln {
namespace {

using enum AttributeKind;
using ops::Invalid;

constexpr std::array kFamilies = {
    ops::ElementwisePrimitives,
    ops::ShapePrimitives,
    ops::StructurePrimitives,
    ops::MathOps,
    ops::ActivationOps,
    ops::ReshapingOps,
    ops::IndexingOps,
    ops::ReductionOps,
    ops::NormalizationOps,
    ops::PositionOps,
    ops::ProductOps,
    ops::OptimizerOps,
    ops::GradientOps,
    ops::LossOps,
    ops::FallbackOps,
    ops::DeviceFormatOps,
    ops::ConvolutionOps,
    ops::PoolingOps,
};

constexpr std::string_view kAnnotations[] = {
    "aggregate",     "aggregate_input_index", "inplace_algo",
    "inplace_group", "inplace_output_index",  "is_internal_output_nop_node",
    "keep_basic",    "primitive_target",      "skip",
    "use_akg_cce",   "input_formats",         "output_formats",
};

struct Table {
  Table() {
    for (const auto family : kFamilies) std::ranges::move(family(), std::back_inserter(defs));
    for (const OpDef& def : defs) {
      if (def.op != Op::kComposite) primitives[static_cast<int>(def.op)] = &def;
      CHECK(by_name.emplace(def.name, &def).second) << def.name;
      for (const auto alias : def.aliases) CHECK(by_name.emplace(alias, &def).second) << alias;
    }
  }

  std::vector<OpDef> defs;
  std::array<const OpDef*, static_cast<int>(Op::kComposite)> primitives = {};
  absl::flat_hash_map<std::string_view, const OpDef*> by_name;
};

const Table& TheTable() {
  static const absl::NoDestructor<Table> table;
  return *table;
}

std::string_view Describe(AttributeKind kind) {
  constexpr std::string_view kDescriptions[] = {
      "true or false",   "an integer",         "a number",        "a string",
      "an element type", "a list of integers", "a list of sizes", "a list of strings"};
  return kDescriptions[static_cast<int>(kind)];
}

std::optional<int64_t> AsInteger(const Attribute& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  const auto* dims = std::get_if<std::vector<Dim>>(&value);
  if (dims && dims->size() == 1 && dims->front().is_constant()) return dims->front().constant();
  return std::nullopt;
}

bool HasKind(const Attribute& value, AttributeKind kind) {
  const auto* dims = std::get_if<std::vector<Dim>>(&value);
  switch (kind) {
    case kBool:
      return std::holds_alternative<bool>(value);
    case kInt:
      return std::holds_alternative<int64_t>(value);
    case kReal:
      return std::holds_alternative<double>(value);
    case kText:
      return std::holds_alternative<std::string>(value);
    case kDType:
      if (const auto* text = std::get_if<std::string>(&value)) {
        const absl::StatusOr<DType> dtype = ParseDType(*text);
        return dtype.ok() && Name(*dtype) == *text;
      }
      return false;
    case kInts:
      return dims && std::ranges::all_of(*dims, &Dim::is_constant);
    case kDims:
      return dims && std::ranges::all_of(*dims, &Dim::is_valid);
    case kTexts:
      return std::holds_alternative<std::vector<std::string>>(value);
  }
  return false;
}

absl::StatusOr<Attribute> Convert(const Attribute& value, const AttributeDef& def) {
  if (const std::optional<int64_t> integer = AsInteger(value)) {
    if (def.kind == kBool && (*integer == 0 || *integer == 1)) return Attribute(*integer == 1);
    if (def.kind == kInt) return Attribute(*integer);
    if (def.kind == kReal) return Attribute(static_cast<double>(*integer));
    if (def.kind == kInts || def.kind == kDims) return Attribute(std::vector{Dim(*integer)});
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (def.kind == kTexts) return Attribute(std::vector{*text});
    if (def.kind == kDType) {
      ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseDType(*text));
      return DTypeAttribute(dtype);
    }
    if (def.kind == kDims) {
      ABSL_ASSIGN_OR_RETURN(const Dim dim, Dim::Parse(*text));
      return Attribute(std::vector{dim});
    }
  }
  if (def.kind == kTexts && value == Attribute(std::vector<Dim>())) {
    return Attribute(std::vector<std::string>());
  }
  return Invalid("attribute ", def.name, " must be ", Describe(def.kind));
}

absl::Status UnknownAttribute(const OpDef& def, std::string_view name) {
  std::vector<std::string_view> known;
  for (const AttributeDef& attribute : def.attributes) known.push_back(attribute.name);
  known.insert(known.end(), std::begin(kAnnotations), std::end(kAnnotations));
  return Invalid("unknown attribute \"", absl::Utf8SafeCEscape(name), "\"",
                 DidYouMean(name, known));
}

}  // namespace

const AttributeDef* OpDef::FindAttribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

const AttributeDef* OpDef::AttributeAtOperand(int position) const {
  const auto found = std::ranges::find(attributes, position, &AttributeDef::operand);
  return found == attributes.end() ? nullptr : &*found;
}

absl::Span<const OpDef> AllOps() { return TheTable().defs; }

const OpDef& Definition(Op op) {
  CHECK(op < Op::kComposite);
  return *TheTable().primitives[static_cast<int>(op)];
}

const OpDef* FindOp(std::string_view name) {
  const auto found = TheTable().by_name.find(name);
  return found == TheTable().by_name.end() ? nullptr : found->second;
}

absl::StatusOr<const OpDef*> LookUpOp(std::string_view name) {
  if (const OpDef* def = FindOp(name)) return def;
  std::vector<std::string_view> known;
  for (const OpDef& def : AllOps()) {
    known.push_back(def.name);
    known.insert(known.end(), def.aliases.begin(), def.aliases.end());
  }
  return Invalid("unknown op \"", absl::Utf8SafeCEscape(name), "\"", DidYouMean(name, known));
}

bool IsAnnotation(std::string_view attribute) {
  return std::ranges::find(kAnnotations, attribute) != std::end(kAnnotations);
}

absl::Status CompleteAttributes(const OpDef& def, Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    if (!def.FindAttribute(name) && !IsAnnotation(name)) return UnknownAttribute(def, name);
  }
  for (const AttributeDef& declared : def.attributes) {
    const Attribute* value = attributes.Find(declared.name);
    if (value == nullptr) {
      if (!declared.default_value) return Invalid("needs the attribute ", declared.name);
      attributes.Set(declared.name, *declared.default_value);
    } else if (!HasKind(*value, declared.kind) && *value != declared.default_value) {
      ABSL_ASSIGN_OR_RETURN(Attribute converted, Convert(*value, declared));
      attributes.Set(declared.name, std::move(converted));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln
