#include "compiler/frontend/model_file.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/skeleton.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<int64_t> ByteSizeOf(const TensorType& type) {
  const auto is_size = [](const Dim& dim) { return dim.is_constant() && dim.constant() >= 0; };
  if (type.rank() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("rank ", type.rank(), " is above the limit of ", kMaxRank));
  }
  if (!std::ranges::all_of(type.shape, is_size) || !type.bytes().is_valid()) {
    return absl::InvalidArgumentError(absl::StrCat(type.ToString(), " is not a possible type"));
  }
  return type.bytes().constant();
}

absl::Status CheckSize(const TensorType& type, int64_t size) {
  ABSL_ASSIGN_OR_RETURN(const int64_t needed, ByteSizeOf(type));
  if (size == needed) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(type.ToString(), " needs ", needed, " bytes, but the data has ", size));
}

absl::StatusOr<Tensor> ReadTensor(const ByteSource& source, TensorType type, Extent extent) {
  ABSL_RETURN_IF_ERROR(CheckSize(type, extent.size));
  ABSL_RETURN_IF_ERROR(source.CheckHolds(extent));
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(std::move(type)));
  ABSL_RETURN_IF_ERROR(source.Read(extent, tensor.data()));
  if (tensor.dtype() == DType::kBool) {
    for (uint8_t& byte : tensor.As<uint8_t>()) byte = byte != 0;
  }
  return tensor;
}

absl::StatusOr<fs::path> WithoutLinks(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot open the file");
  return resolved;
}

absl::StatusOr<fs::path> Locate(const fs::path& model, std::string_view location) {
  const fs::path relative(location);
  if (location.empty() || location.find('\0') != location.npos || relative.is_absolute() ||
      std::ranges::count(relative, "..") != 0) {
    return absl::InvalidArgumentError(
        "the path must be relative to the model's folder, without ..");
  }
  ABSL_ASSIGN_OR_RETURN(const fs::path folder, WithoutLinks(model.parent_path() / "."));
  ABSL_ASSIGN_OR_RETURN(const fs::path target, WithoutLinks(model));
  ABSL_ASSIGN_OR_RETURN(fs::path file, WithoutLinks(folder / relative));
  const bool is_inside = std::ranges::mismatch(folder, file).in1 == folder.end();
  if (is_inside || file.parent_path() == target.parent_path()) return file;
  return absl::PermissionDeniedError("a symbolic link leads out of the model's folder");
}

}  // namespace

absl::StatusOr<ModelFile> ModelFile::Open(const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(ByteSource source, ByteSource::Open(path));
  return ModelFile(std::move(source), path);
}

absl::StatusOr<std::vector<std::optional<Extent>>> ModelFile::Parse(
    const WeightFields& fields, google::protobuf::Message& model) const {
  if (source_.size() == 0) return absl::InvalidArgumentError("the file is empty");
  return ParseSkeleton(source_, fields, model);
}

absl::StatusOr<Tensor> ModelFile::ReadWeight(TensorType type, Extent extent) const {
  return ReadTensor(source_, std::move(type), extent);
}

absl::StatusOr<Tensor> ModelFile::ReadExternalWeight(TensorType type, std::string_view location,
                                                     int64_t offset, std::optional<int64_t> size) {
  ABSL_ASSIGN_OR_RETURN(const int64_t needed, ByteSizeOf(type));
  ABSL_RETURN_IF_ERROR(CheckSize(type, size.value_or(needed)));
  absl::StatusOr<Tensor> tensor = ReadExternal(std::move(type), location, {offset, needed});
  if (tensor.ok()) return tensor;
  return absl::Status(tensor.status().code(),
                      absl::StrCat("external data \"", absl::Utf8SafeCEscape(location),
                                   "\": ", tensor.status().message()));
}

absl::StatusOr<Tensor> ModelFile::ReadExternal(TensorType type, std::string_view location,
                                               Extent extent) {
  if (path_.empty()) {
    return absl::InvalidArgumentError("a model in memory has no folder; give the model's path");
  }
  ABSL_ASSIGN_OR_RETURN(const fs::path path, Locate(path_, location));
  ABSL_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(path));
  ABSL_RETURN_IF_ERROR(source.CheckHolds(extent));
  ExternalFile& file = external_files_[source.identity()];
  Tensor& tensor = file.by_extent[{extent.offset, extent.size}];
  if (tensor.data() != nullptr && tensor.dtype() == type.dtype) {
    return Tensor(std::move(type), {std::make_shared<Tensor>(tensor), tensor.data()});
  }
  file.bytes_read += extent.size;
  if (file.bytes_read > source.size()) return absl::InvalidArgumentError("weights overlap in it");
  ABSL_ASSIGN_OR_RETURN(tensor, ReadTensor(source, std::move(type), extent));
  return tensor;
}

absl::StatusOr<Tensor> TensorFromBytes(TensorType type, std::string_view bytes) {
  return ReadTensor(ByteSource(bytes), std::move(type), {0, std::ssize(bytes)});
}

}  // namespace kiln
