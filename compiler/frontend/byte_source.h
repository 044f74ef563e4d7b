#ifndef KILN_COMPILER_FRONTEND_BYTE_SOURCE_H_
#define KILN_COMPILER_FRONTEND_BYTE_SOURCE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

struct Extent {
  int64_t offset = 0;
  int64_t size = 0;
};

// A regular file, or memory, that is read piece by piece. Errors do not name the path.
class ByteSource {
 public:
  // `bytes` must outlive the source.
  explicit ByteSource(std::string_view bytes) : memory_(bytes), size_(std::ssize(bytes)) {}
  static absl::StatusOr<ByteSource> Open(const std::filesystem::path& path);

  int64_t size() const { return size_; }
  // Equal for all names of one file.
  std::pair<uint64_t, uint64_t> identity() const { return identity_; }

  absl::Status CheckHolds(Extent extent) const;
  absl::Status Read(Extent extent, void* destination) const;

 private:
  std::string_view memory_;
  std::shared_ptr<const int> descriptor_;
  int64_t size_;
  std::pair<uint64_t, uint64_t> identity_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_BYTE_SOURCE_H_
