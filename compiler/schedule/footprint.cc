#include "compiler/schedule/footprint.h"

#include <algorithm>

namespace kiln::schedule {

using Kind = Instruction::Kind;

Footprint::Footprint(const Draft& draft, int row_axis, int column_axis, const Chip& chip)
    : values_(draft.instructions.size()), alignment_bytes_(chip.alignment_bytes) {
  const int end = values_.size() - 1;
  for (int i = 0; i <= end; ++i) {
    const Instruction& instruction = draft.instructions[i];
    const DType operand_type = instruction.operands.empty()
                                   ? instruction.dtype
                                   : draft.instructions[instruction.operands.back()].dtype;
    Value& value = values_[i];
    value = {.has_rows = instruction.VariesWith(row_axis),
             .has_columns = instruction.VariesWith(column_axis),
             .changes = instruction.Writes(),
             .is_copied = instruction.Reads() || instruction.kind == Kind::kStore,
             .folds = instruction.kind == Kind::kReduce || instruction.kind == Kind::kAccumulate,
             // Narrow integers are held as int32.
             .element_bytes =
                 std::max(ByteSize(instruction.dtype), IsInteger(instruction.dtype) ? 4 : 1),
             .working_bytes = chip.working_bytes_per_element(instruction, operand_type),
             .first = i,
             .last = i};
    for (int axis = 0; axis < column_axis; ++axis) value.changes |= instruction.VariesWith(axis);
    for (int operand : instruction.operands) {
      value.has_rows |= values_[operand].has_rows;
      value.has_columns |= values_[operand].has_columns;
      value.changes |= values_[operand].changes;
    }
    for (int operand : instruction.operands) {
      Value& used = values_[operand];
      used.last = std::max(used.last, i);
      if (!value.changes || used.changes) continue;
      used.first = 0;
      used.last = end;
    }
    if (instruction.kind == Kind::kAccumulate) {
      value.first = 0;
      value.last = end;
    }
    if (value.folds) {
      const bool along_rows = instruction.kind == Kind::kReduce;
      value.has_rows &= draft.axes[row_axis].in_row != along_rows;
      value.has_columns &= draft.axes[column_axis].in_row != along_rows;
    }
    if (instruction.Reads() && value.has_rows && value.has_columns &&
        instruction.index.strides[column_axis] != 1) {
      value.working_bytes += 2 * value.element_bytes;
    }
  }
}

int64_t Footprint::Bytes(int64_t height, int64_t width, bool overlaps) const {
  std::vector<int64_t> growth(values_.size() + 1);
  int64_t held = 0;
  for (int i = 0; i < values_.size(); ++i) {
    const Value& value = values_[i];
    const int64_t elements = (value.has_rows ? height : 1) * (value.has_columns ? width : 1);
    int64_t bytes = elements * value.element_bytes + alignment_bytes_;
    // To be repeated along the columns, each element first fills an aligned block.
    if (value.has_rows && !value.has_columns) bytes += height * alignment_bytes_;
    const int64_t working = (value.folds ? height * width : elements) * value.working_bytes;
    growth[value.first] += bytes;
    growth[value.last + 1] -= bytes;
    growth[i] += working;
    growth[i + 1] -= working;
    if (overlaps && value.is_copied && value.changes) held += 2 * elements * value.element_bytes;
  }
  int64_t peak = held;
  for (int64_t bytes : growth) peak = std::max(peak, held += bytes);
  return peak;
}

}  // namespace kiln::schedule
