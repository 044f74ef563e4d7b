#ifndef KILN_COMPILER_ASCEND_FUNCTION_H_
#define KILN_COMPILER_ASCEND_FUNCTION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "compiler/schedule/kernel_proto.h"
#include "tensor/dim.h"
#include "tensor/dtype.h"

namespace kiln::ascend {

class Function;

// A value of MLIR's index type. Arithmetic on it writes code, unless the result is known.
struct Int {
  Function* function = nullptr;
  std::string name;
  std::optional<int64_t> constant;

  // As it is written in a list of offsets, sizes or strides, and in a type.
  std::string InList() const { return constant ? absl::StrCat(*constant) : name; }
  std::string InType() const { return constant ? absl::StrCat(*constant) : "?"; }
};

Int operator+(const Int& a, const Int& b);
Int operator-(const Int& a, const Int& b);
Int operator*(const Int& a, const Int& b);
Int operator/(const Int& a, const Int& b);
Int operator%(const Int& a, const Int& b);
Int Min(const Int& a, const Int& b);

// "f32". Integers have no sign, and a bool is one bit.
std::string_view TypeName(DType dtype);

// The text of one device function. All of its names and numbers are Kiln's own.
class Function {
 public:
  using Names = std::vector<std::string>;

  explicit Function(std::array<int64_t, 2> tile_size) : tile_size_(tile_size) {}

  // The height and width of every tile.
  const std::array<int64_t, 2>& tile_size() const { return tile_size_; }

  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    body_.append(2 * depth_, ' ');
    absl::StrAppend(&body_, pieces..., "\n");
  }
  // Writes an op with one result, and returns its name.
  template <typename... Pieces>
  std::string Let(const Pieces&... pieces) {
    std::string name = NewName();
    Line(name, " = ", pieces...);
    return name;
  }
  // Like Let, but written once, at the function's start.
  std::string LetAtEntry(const std::string& op);

  // A loop that carries values of the given types from step to step. Returns the last ones.
  Names For(const Int& begin, const Int& end, const Int& step, const Names& initial,
            const Names& types, absl::FunctionRef<Names(const Int&, const Names&)> body);
  void For(const Int& begin, const Int& end, const Int& step,
           absl::FunctionRef<void(const Int&)> body);

  // A symbolic size becomes an argument.
  Int Size(const Dim& size);
  Int Block();
  Int Blocks();
  // An int32 and a float32 that are 1 at every launch, but are no constants.
  static std::string HiddenIntegerOne() { return "%grid_y"; }
  std::string HiddenOne() {
    return LetAtEntry("arith.sitofp " + HiddenIntegerOne() + " : i32 to f32");
  }
  // The argument for one of the schedule's buffers, a memref<?xT>.
  std::string Buffer(int buffer, DType dtype);

  // Returns the module's text, and fills in all of `emitted` but its entry.
  std::string Finish(schedule::EmittedNest& emitted) &&;

 private:
  std::string NewName() { return absl::StrCat("%v", next_name_++); }

  const std::array<int64_t, 2> tile_size_;
  std::string entry_;
  std::string body_;
  int depth_ = 1;
  int next_name_ = 0;
  absl::flat_hash_map<std::string, std::string> entry_names_;
  std::vector<int> buffers_;
  std::vector<DType> buffer_types_;
  std::vector<Dim> sizes_;
};

}  // namespace kiln::ascend

#endif  // KILN_COMPILER_ASCEND_FUNCTION_H_
