// A file is a magic string, a version, the length of a header, the header and the elements. The
// header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "client/npy.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 1 << 20;

constexpr std::pair<DType, std::string_view> kTypeCodes[] = {
    {DType::kBool, "b1"},    {DType::kInt8, "i1"},      {DType::kInt16, "i2"},
    {DType::kInt32, "i4"},   {DType::kInt64, "i8"},     {DType::kUint8, "u1"},
    {DType::kUint16, "u2"},  {DType::kUint32, "u4"},    {DType::kUint64, "u8"},
    {DType::kFloat16, "f2"}, {DType::kBfloat16, "V2"},  {DType::kFloat32, "f4"},
    {DType::kFloat64, "f8"}, {DType::kComplex64, "c8"},
};

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
};

absl::Status Malformed(std::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat("the .npy header has no valid ", what));
}

// What follows the key and its colon; empty if the key is missing. `text` has no spaces.
std::string_view ValueOf(std::string_view text, std::string_view key) {
  const std::string quoted = absl::StrCat("'", key, "':");
  const size_t start = text.find(quoted);
  return start == text.npos ? "" : text.substr(start + quoted.size());
}

absl::Status ParseElementType(std::string_view value, Header& header) {
  if (value.starts_with('['))
    return absl::InvalidArgumentError("structured arrays are not supported");
  if (!absl::ConsumePrefix(&value, "'")) return Malformed("'descr'");
  value = value.substr(0, value.find('\''));
  header.big_endian = value.starts_with('>');
  const std::string_view code = value.substr(value.find_first_of("<>|=") == 0);
  for (const auto& [dtype, known] : kTypeCodes) {
    header.type.dtype = dtype;
    if (code == known || code == Name(dtype)) return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the element type '", absl::CHexEscape(value.substr(0, 40)), "' is not supported"));
}

absl::Status ParseShape(std::string_view value, Shape& shape) {
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == value.npos) return Malformed("'shape'");
  for (std::string_view text : absl::StrSplit(value.substr(1, end - 1), ',', absl::SkipEmpty())) {
    int64_t size;
    // Python 2 wrote 3L.
    if (!absl::SimpleAtoi(absl::StripSuffix(text, "L"), &size) || size < 0)
      return Malformed("'shape'");
    shape.push_back(size);
  }
  if (shape.size() <= kMaxRank) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("rank ", shape.size(), " is above the limit of ", kMaxRank));
}

absl::StatusOr<Header> ParseHeader(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  std::ranges::replace(text, '"', '\'');
  Header header;
  ABSL_RETURN_IF_ERROR(ParseElementType(ValueOf(text, "descr"), header));
  ABSL_RETURN_IF_ERROR(ParseShape(ValueOf(text, "shape"), header.type.shape));
  const std::string_view order = ValueOf(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) return Malformed("'fortran_order'");
  return header;
}

absl::StatusOr<Header> ReadHeader(std::istream& file) {
  char start[kMagic.size() + 2] = {};
  file.read(start, sizeof start);
  if (file.bad()) return absl::ErrnoToStatus(errno, "cannot be read");
  if (std::string_view(start, kMagic.size()) != kMagic) {
    return absl::InvalidArgumentError(
        std::string_view(start, 2) == "PK"
            ? "this is a zip archive, such as .npz; save one array with numpy.save"
            : "this is not a .npy file");
  }
  const int version = start[kMagic.size()];
  if (version < 1 || version > 3) {
    return absl::InvalidArgumentError(absl::StrCat(".npy version ", version, " is not supported"));
  }
  uint32_t length = 0;
  file.read(reinterpret_cast<char*>(&length), version == 1 ? 2 : 4);
  if (length > kMaxHeaderBytes) {
    return absl::InvalidArgumentError("the .npy header is longer than the limit of 1 MiB");
  }
  std::string text(length, ' ');
  if (!file.read(text.data(), length))
    return absl::InvalidArgumentError("the file ends in its header");
  return ParseHeader(std::move(text));
}

void SwapBytes(const Tensor& tensor) {
  const int width = tensor.dtype() == DType::kComplex64 ? sizeof(float) : ByteSize(tensor.dtype());
  for (int64_t at = 0; at < tensor.byte_size(); at += width) {
    std::reverse(tensor.data() + at, tensor.data() + at + width);
  }
}

// `stored` has the right shape, but its first index runs fastest.
absl::StatusOr<Tensor> ToRowMajor(const Tensor& stored) {
  ABSL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(stored.type()));
  const Shape& shape = stored.type().shape;
  const std::vector<Dim> strides = DenseStrides(shape);
  const int width = ByteSize(stored.dtype());
  std::vector<int64_t> index(shape.size());
  for (int64_t from = 0, to = 0; from < stored.elements(); ++from) {
    std::memcpy(result.data() + to * width, stored.data() + from * width, width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      to += strides[axis].constant();
      if (++index[axis] < shape[axis].constant()) break;
      to -= std::exchange(index[axis], 0) * strides[axis].constant();
    }
  }
  return result;
}

absl::StatusOr<Tensor> Read(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot be opened");
  ABSL_ASSIGN_OR_RETURN(const Header header, ReadHeader(file));
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(header.type));
  if (!file.read(reinterpret_cast<char*>(tensor.data()), tensor.byte_size())) {
    return absl::InvalidArgumentError(
        absl::StrCat(header.type.ToString(), " needs ", tensor.byte_size(),
                     " bytes, but the file has only ", file.gcount()));
  }
  if (header.big_endian) SwapBytes(tensor);
  return header.fortran_order ? ToRowMajor(tensor) : tensor;
}

std::string HeaderFor(const TensorType& type) {
  constexpr size_t kAlignment = 64, kPrefixBytes = kMagic.size() + 4;
  const auto* code =
      std::ranges::find(kTypeCodes, type.dtype, [](auto& entry) { return entry.first; });
  std::string text =
      absl::StrCat("{'descr': '", ByteSize(type.dtype) == 1 ? "|" : "<", code->second,
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(type.shape, ", "),
                   type.rank() == 1 ? ",), }" : "), }");
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ');
  text += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(version_and_length, 4), text);
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path) {
  absl::StatusOr<Tensor> tensor = Read(path);
  if (tensor.ok()) return tensor;
  return absl::Status(tensor.status().code(),
                      absl::StrCat(path.string(), ": ", tensor.status().message()));
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  std::ofstream file(path, std::ios::binary);
  file << HeaderFor(tensor.type()) << tensor.bytes();
  file.close();
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace kiln
