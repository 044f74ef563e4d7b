// Protobuf would copy every weight, stops at 2 GiB, and turns two bytes of input into a message of
// hundreds. So one pass over the wire format first drops the weights' data and applies the limits.

#include "compiler/frontend/skeleton.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/model.h"
#include "compiler/frontend/read_file.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace kiln {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

constexpr int kGraphField = 7;
constexpr int kNodeField = 1;
constexpr int64_t kMaxMessages = 10 * int64_t{kMaxNodes};
constexpr int64_t kWindowBytes = 16 << 10;
// A message's length is known only after it is copied, so it is written padded to this size.
constexpr int kLengthBytes = 5;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
enum class Part : uint8_t { kModel, kGraph, kWeight, kOther };

absl::Status Damaged() {
  return absl::InvalidArgumentError(
      "not a model of the format that its name says, or cut short, damaged or encrypted");
}

absl::Status OverLimit(int64_t limit, std::string_view unit) {
  return absl::ResourceExhaustedError(absl::StrCat("over the limit of ", limit, " ", unit));
}

class Skeleton {
 public:
  Skeleton(const ByteSource& source, const WeightFields& fields)
      : source_(source), fields_(fields) {}

  absl::Status CopyMessage(const Descriptor& type, Part part, Extent extent, int depth);

  const std::string& bytes() const { return bytes_; }
  std::vector<std::optional<Extent>> weights() && { return std::move(weights_); }

 private:
  struct Field {
    int number;
    bool is_delimited;
    Extent tag;
    Extent value;

    int64_t end() const { return value.offset + value.size; }
  };

  absl::StatusOr<uint64_t> ReadVarint(int64_t& at, int64_t end);
  absl::StatusOr<Field> ReadField(int64_t at, int64_t end);
  absl::Status Copy(Extent extent);
  absl::Status CopyChild(const Descriptor& type, Part parent, const Field& field, int depth);

  const ByteSource& source_;
  const WeightFields& fields_;
  std::string window_;
  int64_t window_offset_ = 0;
  std::string bytes_;
  std::vector<std::optional<Extent>> weights_;
  int64_t nodes_ = 0;
  int64_t messages_ = 0;
};

absl::StatusOr<uint64_t> Skeleton::ReadVarint(int64_t& at, int64_t end) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && at < end; shift += 7) {
    if (at >= window_offset_ + std::ssize(window_)) {
      window_offset_ = at;
      window_.resize(std::min(kWindowBytes, source_.size() - at));
      ABSL_RETURN_IF_ERROR(source_.Read({at, std::ssize(window_)}, window_.data()));
    }
    const auto byte = static_cast<uint8_t>(window_[at++ - window_offset_]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return Damaged();
}

absl::StatusOr<Skeleton::Field> Skeleton::ReadField(int64_t at, int64_t end) {
  const int64_t start = at;
  ABSL_ASSIGN_OR_RETURN(const uint64_t tag, ReadVarint(at, end));
  const Extent tag_extent{start, at - start};
  const uint64_t wire_type = tag & 7;
  uint64_t size = wire_type == kFixed64 ? 8 : 4;
  if (wire_type == kVarint || wire_type == kDelimited) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t number, ReadVarint(at, end));
    size = wire_type == kDelimited ? number : 0;
  } else if (wire_type != kFixed64 && wire_type != kFixed32) {
    return Damaged();
  }
  if (tag < 8 || tag > UINT32_MAX || std::cmp_greater(size, end - at)) return Damaged();
  return Field{static_cast<int>(tag >> 3), wire_type == kDelimited, tag_extent,
               Extent{at, static_cast<int64_t>(size)}};
}

absl::Status Skeleton::Copy(Extent extent) {
  const int64_t size = std::ssize(bytes_);
  // The padding of lengths is not the user's.
  if (size - messages_ * (kLengthBytes - 1) + extent.size > kMaxGraphBytes) {
    return absl::ResourceExhaustedError(absl::StrCat("without its weights, the model is ",
                                                     OverSizeLimit(kMaxGraphBytes).message()));
  }
  const int64_t start = extent.offset - window_offset_;
  if (start >= 0 && start + extent.size <= std::ssize(window_)) {
    bytes_.append(window_, start, extent.size);
    return absl::OkStatus();
  }
  bytes_.resize(size + extent.size);
  return source_.Read(extent, bytes_.data() + size);
}

absl::Status Skeleton::CopyChild(const Descriptor& type, Part parent, const Field& field,
                                 int depth) {
  if (depth >= kMaxNestingDepth) return OverLimit(kMaxNestingDepth, "levels of nesting");
  if (++messages_ > kMaxMessages) return OverLimit(kMaxMessages, "nodes, attributes and types");
  nodes_ += parent == Part::kGraph && field.number == kNodeField;
  if (nodes_ > kMaxNodes) return OverLimit(kMaxNodes, "nodes");
  Part part = Part::kOther;
  if (parent == Part::kModel && field.number == kGraphField) part = Part::kGraph;
  if (parent == Part::kGraph && field.number == fields_.list) part = Part::kWeight;
  if (part == Part::kWeight) weights_.emplace_back();

  ABSL_RETURN_IF_ERROR(Copy(field.tag));
  const size_t length_at = bytes_.size();
  bytes_.append(kLengthBytes, '\0');
  ABSL_RETURN_IF_ERROR(CopyMessage(type, part, field.value, depth + 1));
  const size_t length = bytes_.size() - length_at - kLengthBytes;
  for (int i = 0; i < kLengthBytes; ++i) {
    const size_t more = i + 1 < kLengthBytes ? 0x80 : 0;
    bytes_[length_at + i] = static_cast<char>(((length >> (7 * i)) & 0x7f) | more);
  }
  return absl::OkStatus();
}

absl::Status Skeleton::CopyMessage(const Descriptor& type, Part part, Extent extent, int depth) {
  const int64_t end = extent.offset + extent.size;
  for (int64_t at = extent.offset; at < end;) {
    ABSL_ASSIGN_OR_RETURN(const Field field, ReadField(at, end));
    const FieldDescriptor* known = type.FindFieldByNumber(field.number);
    if (known == nullptr) {
      // What the schema leaves out is not kept.
    } else if (field.is_delimited && known->message_type() != nullptr) {
      ABSL_RETURN_IF_ERROR(CopyChild(*known->message_type(), part, field, depth));
    } else if (field.is_delimited && part == Part::kWeight &&
               std::ranges::count(fields_.data, field.number) != 0) {
      if (weights_.back() && weights_.back()->size != 0) return Damaged();
      weights_.back() = field.value;
    } else {
      ABSL_RETURN_IF_ERROR(Copy({at, field.end() - at}));
    }
    at = field.end();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::optional<Extent>>> ParseSkeleton(const ByteSource& source,
                                                                 const WeightFields& fields,
                                                                 google::protobuf::Message& model) {
  Skeleton skeleton(source, fields);
  ABSL_RETURN_IF_ERROR(
      skeleton.CopyMessage(*model.GetDescriptor(), Part::kModel, {0, source.size()}, 0));
  if (!model.ParseFromString(skeleton.bytes())) return Damaged();
  return std::move(skeleton).weights();
}

}  // namespace kiln
