#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/reference/operations.h"

namespace kiln::reference {
namespace {

absl::Status CheckRange(const Array& indices, int64_t size) {
  Stream stream(indices);
  for (int64_t i = indices.elements(); i > 0; --i) {
    Element index;
    stream.Read(&index, 1);
    if (index.integer >= 0 && index.integer < size) continue;
    return absl::OutOfRangeError(
        absl::StrCat("index ", index.integer, " is out of range for a size of ", size));
  }
  return absl::OkStatus();
}

// Replaces `removed` of the array's axes, from `first` on, by new ones along which it repeats.
Array Repeated(Array array, int first, int removed, absl::Span<const int64_t> sizes) {
  array.shape.erase(array.shape.begin() + first, array.shape.begin() + first + removed);
  array.strides.erase(array.strides.begin() + first, array.strides.begin() + first + removed);
  array.shape.insert(array.shape.begin() + first, sizes.begin(), sizes.end());
  array.strides.insert(array.strides.begin() + first, sizes.size(), 0);
  return array;
}

}  // namespace

absl::Status Iota(int axis, const Array& result) {
  Array coordinate{.shape = result.shape, .strides = Sizes(result.shape.size())};
  coordinate.strides[axis] = 1;
  Cursor(coordinate)
      .Next(absl::MakeSpan(result.storage->values.As<int64_t>().data(), result.elements()));
  return absl::OkStatus();
}

absl::Status Concat(int axis, Arrays pieces, const Array& result) {
  int64_t begin = 0;
  for (const Array& piece : pieces) {
    ABSL_RETURN_IF_ERROR(Copy(piece, result.Slice(axis, begin, piece.shape[axis])));
    begin += piece.shape[axis];
  }
  return absl::OkStatus();
}

absl::Status Gather(const Node& node, const Array& table, const Array& indices,
                    const Array& result) {
  if (result.elements() == 0) return absl::OkStatus();
  const int axis = node.attributes.Int("axis"), batch = node.attributes.Int("batch_dims");
  ABSL_RETURN_IF_ERROR(CheckRange(indices, table.shape[axis]));
  const absl::Span<const int64_t> from = table.shape;
  const Array rows = Repeated(table, axis, 1, absl::MakeSpan(indices.shape).subspan(batch));
  const Array spread = Repeated(Repeated(indices, indices.shape.size(), 0, from.subspan(axis + 1)),
                                batch, 0, from.subspan(batch, axis - batch));
  for (int part = 0; part < result.parts(); ++part) {
    Cursor cursor(rows.Part(part));
    ABSL_RETURN_IF_ERROR(Map(result.Part(part), {spread}, [&](Element(*x)[kChunk], int64_t count) {
      int64_t buffer[kChunk];
      const auto positions = absl::MakeSpan(buffer, count);
      cursor.Next(positions);
      for (int64_t i = 0; i < count; ++i) positions[i] += x[0][i].integer * table.strides[axis];
      Load(*table.storage, positions, x[1]);
      for (int64_t i = 0; i < count; ++i) {
        x[1][i].bound += x[0][i].bound;
        x[0][i] = x[1][i];
      }
    }));
  }
  return absl::OkStatus();
}

}  // namespace kiln::reference
