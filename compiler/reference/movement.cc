#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/reference/accumulators.h"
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

// For each element that a Gather yields: its index, and its place in the table but for that index.
struct Picks {
  Array indices;
  Array rows;
};

Picks LayOutPicks(const Node& node, const Array& table, const Array& indices) {
  const int axis = node.attributes.Int("axis"), batch = node.attributes.Int("batch_dims");
  const absl::Span<const int64_t> from = table.shape;
  return {Repeated(Repeated(indices, indices.shape.size(), 0, from.subspan(axis + 1)), batch, 0,
                   from.subspan(batch, axis - batch)),
          Repeated(table, axis, 1, absl::MakeSpan(indices.shape).subspan(batch))};
}

// Folds each update into values[targets[i]]. Those that no update reaches stay as they are.
void FoldUpdates(const std::string& name, DType dtype, const std::vector<Element>& updates,
                 const Sizes& targets, std::vector<Element>& values) {
  if (name == "overwrite") {
    for (size_t i = 0; i < updates.size(); ++i) values[targets[i]] = updates[i];
    return;
  }
  const Op op = name == "add"   ? Op::kReduceSum
                : name == "mul" ? Op::kReduceProd
                : name == "max" ? Op::kReduceMax
                                : Op::kReduceMin;
  Sizes reached = targets;
  std::ranges::sort(reached);
  reached.erase(std::ranges::unique(reached).begin(), reached.end());
  const auto totals = Accumulators::Create(op, dtype, reached.size());
  for (size_t i = 0; i < reached.size(); ++i) totals->Include(i, values[reached[i]]);
  for (size_t i = 0; i < updates.size(); ++i) {
    totals->Include(std::ranges::lower_bound(reached, targets[i]) - reached.begin(), updates[i]);
  }
  for (size_t i = 0; i < reached.size(); ++i) {
    Element& value = values[reached[i]] = totals->Result(i);
    // This sum need not start from +0.
    if (op == Op::kReduceSum && IsFloat(dtype) && value.real == 0) value.Admit(-0.0);
  }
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
  const int axis = node.attributes.Int("axis");
  ABSL_RETURN_IF_ERROR(CheckRange(indices, table.shape[axis]));
  const auto [spread, rows] = LayOutPicks(node, table, indices);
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

absl::Status Scatter(const Node& node, Arrays operands, const Array& result) {
  const Array &indices = operands[1], &updates = operands[2];
  if (updates.elements() == 0) return Copy(operands[0], result);
  const int axis = node.attributes.Int("axis");
  ABSL_RETURN_IF_ERROR(CheckRange(indices, result.shape[axis]));
  const auto [spread, rows] = LayOutPicks(node, result, indices);
  const std::vector<Element> picks = ReadAll(spread);
  Sizes targets(picks.size());
  Cursor(rows).Next(absl::MakeSpan(targets));
  for (size_t i = 0; i < picks.size(); ++i) targets[i] += picks[i].integer * result.strides[axis];

  std::vector<Element> values = ReadAll(operands[0]);
  FoldUpdates(node.attributes.Text("reduction"), result.dtype, ReadAll(updates), targets, values);
  const double doubt = std::ranges::all_of(picks, &Element::exact) ? 0 : kUndecided;
  return Generate(result, [&](int64_t i) {
    values[i].bound += doubt;
    return values[i];
  });
}

}  // namespace kiln::reference
