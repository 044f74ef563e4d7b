#ifndef KILN_COMPILER_REFERENCE_ARRAY_H_
#define KILN_COMPILER_REFERENCE_ARRAY_H_

// Strided arrays of Elements, read and written a chunk at a time, so that element types are told
// apart outside the loops.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/reference/element.h"
#include "tensor/tensor.h"

namespace kiln::reference {

using Sizes = std::vector<int64_t>;

inline constexpr int64_t kChunk = 256;

int64_t Product(absl::Span<const int64_t> sizes);

struct Storage {
  Tensor values;
  // Allocated when the first bound that is not zero is stored.
  Tensor bounds;
};

// A view of some storage. Strides count real numbers, of which a complex one has two.
struct Array {
  // Zeros. A half type is held as float32, unless it is to be `rounded`.
  static absl::StatusOr<Array> Allocate(DType dtype, const Sizes& shape, bool rounded = false);
  static Array Of(Tensor values, Tensor bounds = {});

  int64_t elements() const { return Product(shape); }
  int parts() const { return dtype == DType::kComplex64 ? 2 : 1; }
  // The real or imaginary parts of a complex array. Any other array is its own part.
  Array Part(int part) const;
  Array BroadcastTo(const Sizes& to) const;
  Array Slice(int axis, int64_t begin, int64_t size, int64_t step = 1) const;
  Array Transpose(const Sizes& order) const;
  // Null unless the elements lie in row-major order.
  std::optional<Array> Reshape(const Sizes& to) const;

  DType dtype = DType::kFloat32;
  Sizes shape;
  Sizes strides;
  int64_t offset = 0;
  std::shared_ptr<Storage> storage;
};

// Walks the positions of an array's elements in row-major order.
class Cursor {
 public:
  explicit Cursor(const Array& array);
  void Next(absl::Span<int64_t> positions);

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t index = 0;
  };
  // Innermost first.
  std::vector<Axis> axes_;
  int64_t position_;
};

void Load(const Storage& storage, absl::Span<const int64_t> positions, Element* elements);

// Reads or writes the elements of an array that is not complex, in row-major order.
class Stream {
 public:
  explicit Stream(const Array& array) : storage_(array.storage), cursor_(array) {}

  void Read(Element* elements, int64_t count);
  // The values must be ones that the storage can hold.
  absl::Status Write(const Element* elements, int64_t count);

 private:
  std::shared_ptr<Storage> storage_;
  Cursor cursor_;
};

// Computes one chunk: `x[k][i]` is element i of operand k, and the results replace `x[0]`.
using ChunkFunction = absl::FunctionRef<void(Element (*x)[kChunk], int64_t count)>;

// Fills `result` from at most four operands that broadcast to it. None of them is complex.
absl::Status Map(const Array& result, absl::Span<const Array> operands, ChunkFunction function);
// Takes complex arrays too.
absl::Status Copy(const Array& from, const Array& to);

}  // namespace kiln::reference

#endif  // KILN_COMPILER_REFERENCE_ARRAY_H_
