#include "compiler/info/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kiln::info {
namespace {

void Flatten(const Json& value, std::vector<const Json*>& elements) {
  if (!value.is_array()) return elements.push_back(&value);
  for (const Json& child : value.children()) Flatten(child, elements);
}

absl::StatusOr<double> ReadReal(const Json& element) {
  if (element.is_number() || element.is_bool()) return element.real();
  if (double value; absl::SimpleAtod(element.text(), &value)) return value;
  return absl::InvalidArgumentError(
      element.is_null() ? "its value is null, which may have been \"inf\", \"-inf\" or \"nan\"; "
                          "write the one that is meant"
                        : "its value is not a number");
}

absl::Status ReadElement(const Json& element, const Tensor& literal, int64_t index) {
  if (IsInteger(literal.dtype()) && element.is_number() && element.kind() != Json::Kind::kReal) {
    literal.SetInteger(index, element.integer());
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const double value, ReadReal(element));
  if (literal.dtype() == DType::kComplex64) {
    reinterpret_cast<float*>(literal.data())[2 * index] = static_cast<float>(value);
  } else {
    literal.SetReal(index, value);
  }
  return absl::OkStatus();
}

absl::Status ReadBits(std::string_view hexadecimal, const Tensor& literal) {
  std::string bytes;
  if (!absl::HexStringToBytes(hexadecimal, &bytes) || bytes.size() != literal.byte_size()) {
    return absl::InvalidArgumentError("its `bits` do not fit its type");
  }
  std::memcpy(literal.data(), bytes.data(), bytes.size());
  return absl::OkStatus();
}

void AppendElement(const Tensor& literal, int64_t index, std::string& out) {
  const DType dtype = literal.dtype();
  if (dtype == DType::kBool) {
    out += literal.GetInteger(index) != 0 ? "true" : "false";
  } else if (IsSigned(dtype)) {
    absl::StrAppend(&out, literal.GetInteger(index));
  } else if (IsUnsigned(dtype)) {
    absl::StrAppend(&out, static_cast<uint64_t>(literal.GetInteger(index)));
  } else if (IsFloat(dtype)) {
    AppendReal(literal.GetReal(index), out);
  } else {
    AppendReal(reinterpret_cast<const float*>(literal.data())[2 * index], out);
  }
}

}  // namespace

absl::StatusOr<Tensor> ReadLiteral(const TensorDesc& desc) {
  TensorType type{desc.dtype};
  for (const Json& dim : desc.shape) type.shape.push_back(dim.integer());
  std::vector<const Json*> elements;
  Flatten(*desc.value, elements);
  // MindSpore writes an empty tuple as a stray number of shape [0].
  if (type.elements() == 0) elements.clear();
  if (elements.size() == 1 && type.elements() != 1) type.shape.clear();
  if (type.elements() != static_cast<int64_t>(elements.size())) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", elements.size(), " values but the shape ", ToString(type.shape)));
  }
  ABSL_ASSIGN_OR_RETURN(Tensor literal, Tensor::Allocate(std::move(type)));
  if (!desc.bits.empty()) {
    ABSL_RETURN_IF_ERROR(ReadBits(desc.bits, literal));
    return literal;
  }
  for (int64_t i = 0; i < literal.elements(); ++i) {
    ABSL_RETURN_IF_ERROR(ReadElement(*elements[i], literal, i));
  }
  return literal;
}

void AppendReal(double value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\"";
    return;
  }
  const double magnitude = std::abs(value);
  const bool fixed = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e15);
  char digits[48];
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  out.append(digits, std::to_chars(digits, std::end(digits), value, format).ptr);
  if (fixed && value == std::trunc(value)) out += ".0";
}

void AppendValue(const Tensor& literal, std::string& out) {
  if (literal.elements() == 1) return AppendElement(literal, 0, out);
  out += '[';
  for (int64_t i = 0; i < literal.elements(); ++i) {
    if (i > 0) out += ',';
    AppendElement(literal, i, out);
  }
  out += ']';
}

bool NeedsBits(const Tensor& literal) {
  if (literal.dtype() == DType::kComplex64) return true;
  if (literal.dtype() == DType::kBool) {
    return std::ranges::any_of(literal.As<uint8_t>(), [](uint8_t byte) { return byte > 1; });
  }
  for (int64_t i = 0; IsFloat(literal.dtype()) && i < literal.elements(); ++i) {
    if (std::isnan(literal.GetReal(i))) return true;
  }
  return false;
}

}  // namespace kiln::info
