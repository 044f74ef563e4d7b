#include "compiler/frontend/format.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace kiln {
namespace {

constexpr std::pair<std::string_view, GraphFormat> kExtensions[] = {
    {".kiln", GraphFormat::kIrText},         {".info", GraphFormat::kKernelInfo},
    {".pb", GraphFormat::kBinaryProto},      {".binpb", GraphFormat::kBinaryProto},
    {".pbtxt", GraphFormat::kTextProto},     {".txtpb", GraphFormat::kTextProto},
    {".textproto", GraphFormat::kTextProto},
};

// The tags of a binary graph's inputs, nodes and values are control characters.
bool IsBinary(std::string_view bytes) {
  return std::ranges::any_of(bytes.substr(0, 4096), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
}

std::string_view SkipComments(std::string_view text) {
  for (text = absl::StripLeadingAsciiWhitespace(text); text.starts_with('#');
       text = absl::StripLeadingAsciiWhitespace(text)) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  return text;
}

// A graph may hold these words as names, but never as keys.
bool HasKey(std::string_view json, std::string_view quoted_key) {
  for (size_t at = json.find(quoted_key); at != json.npos; at = json.find(quoted_key, at + 1)) {
    const std::string_view rest = json.substr(at + quoted_key.size());
    if (absl::StripLeadingAsciiWhitespace(rest).starts_with(':')) return true;
  }
  return false;
}

}  // namespace

std::string_view StripByteOrderMark(std::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

std::optional<ModelFormat> DetectModelFormat(std::string_view extension, std::string_view bytes) {
  // ONNX starts with its IR version in field 1, from 3 on; MindIR with a version's text and then
  // its producer. A kiln.v1.Graph does neither.
  if (bytes.size() > 1 && bytes[0] == '\x08' && bytes[1] >= 3) return ModelFormat::kOnnx;
  if (bytes.starts_with('\n') && absl::StrContains(bytes.substr(0, 24), "\x12\x09MindSpore*")) {
    return ModelFormat::kMindIr;
  }
  if (absl::EqualsIgnoreCase(extension, ".mindir")) return ModelFormat::kMindIr;
  if (absl::EqualsIgnoreCase(extension, ".onnx")) return ModelFormat::kOnnx;
  return std::nullopt;
}

absl::Status CheckNotWrapped(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kWrappers[] = {
      {"version https://git-lfs",
       "the file is a Git LFS pointer; run `git lfs pull` for its content"},
      {"\x1F\x8B", "the file is compressed with gzip; unpack it"},
      {"PK\x03\x04",
       "the file is a zip archive or a PyTorch checkpoint; unpack it, or export the model as ONNX"},
  };
  for (const auto& [start, problem] : kWrappers) {
    if (bytes.starts_with(start)) return absl::InvalidArgumentError(problem);
  }
  return absl::OkStatus();
}

absl::StatusOr<GraphFormat> DetectFormat(std::string_view extension, std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return absl::InvalidArgumentError("the file is in UTF-16; save it as UTF-8");
  }
  const std::string_view text = SkipComments(StripByteOrderMark(bytes));
  if (text.empty() && !IsBinary(bytes)) return absl::InvalidArgumentError("the file is empty");
  for (const auto& [known, format] : kExtensions) {
    if (absl::EqualsIgnoreCase(extension, known)) return format;
  }
  const bool is_json = absl::EqualsIgnoreCase(extension, ".json");
  if (!is_json && IsBinary(bytes)) return GraphFormat::kBinaryProto;
  if (is_json || text.starts_with('{')) {
    return HasKey(text, R"("input_desc")") || HasKey(text, R"("op_desc")")
               ? GraphFormat::kKernelInfo
               : GraphFormat::kJsonProto;
  }
  return text.starts_with("graph") ? GraphFormat::kIrText : GraphFormat::kTextProto;
}

}  // namespace kiln
