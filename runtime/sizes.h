// The sizes in programs and kernels: parsed once at load, and evaluated once for each set of input
// shapes. Both classes remember their first error, so a caller checks status() after a batch.

#ifndef KILN_RUNTIME_SIZES_H_
#define KILN_RUNTIME_SIZES_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "runtime/arena.h"
#include "tensor/tensor_type.h"

namespace kiln {
namespace v1 {
class Temporary;
class TensorType;
}  // namespace v1

// 3 for "s3", and -1 for a name of any other form.
int SymbolIndex(std::string_view name);

struct Temporary {
  Dim bytes;
  int first_use;
  int last_use;
};

class SizeParser {
 public:
  // Empty text is zero.
  Dim Parse(std::string_view text);
  TensorType Parse(const v1::TensorType& type);
  Temporary Parse(const v1::Temporary& temporary);

  template <typename Range>
  auto ParseAll(const Range& protos) {
    std::vector<decltype(Parse(*protos.begin()))> parsed;
    parsed.reserve(protos.size());
    for (const auto& proto : protos) parsed.push_back(Parse(proto));
    return parsed;
  }

  // Records that `what` is wrong with the message being read, unless `condition` holds.
  void Require(bool condition, std::string_view what);

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

class SizeEvaluator {
 public:
  // `symbols` holds the values of s0, s1, ...
  explicit SizeEvaluator(std::span<const int64_t> symbols) : symbols_(symbols) {}

  // Any integer, such as a stride.
  int64_t Value(const Dim& dim);
  // An integer that must not be negative.
  int64_t Size(const Dim& dim);
  std::vector<int64_t> Values(std::span<const Dim> dims);
  std::vector<int64_t> Sizes(std::span<const Dim> dims);

  // The result is static, and has at most kMaxBufferBytes.
  TensorType Evaluate(const TensorType& type);
  std::vector<LiveBuffer> Evaluate(std::span<const Temporary> temporaries);

  const absl::Status& status() const { return status_; }

 private:
  int64_t Fail(std::string_view message);

  std::span<const int64_t> symbols_;
  absl::Status status_;
};

}  // namespace kiln

#endif  // KILN_RUNTIME_SIZES_H_
