#ifndef KILN_COMPILER_SCHEDULE_FOOTPRINT_H_
#define KILN_COMPILER_SCHEDULE_FOOTPRINT_H_

#include <cstdint>
#include <vector>

#include "compiler/schedule/lower.h"

namespace kiln::schedule {

// Estimates how much of a chip's buffer a draft needs, given the axes of a tile's rows and columns.
class Footprint {
 public:
  Footprint(const Draft& draft, int row_axis, int column_axis, const Chip& chip);

  // If `overlaps`, there is room to copy the next tile in and the last one out meanwhile.
  int64_t Bytes(int64_t height, int64_t width, bool overlaps) const;

 private:
  struct Value {
    bool has_rows = false;
    bool has_columns = false;
    // Whether it differs from tile to tile, given that tiles are as wide as their axis.
    bool changes = false;
    bool is_copied = false;
    bool folds = false;
    int element_bytes = 0;
    int working_bytes = 0;
    // The instructions between which it is held.
    int first = 0;
    int last = 0;
  };

  std::vector<Value> values_;
  int alignment_bytes_;
};

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_FOOTPRINT_H_
