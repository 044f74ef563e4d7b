// A kernel's schedule: its loop nests and library calls, with every decision about loops and memory
// made. An emitter only has to spell it out for its target.

#ifndef KILN_COMPILER_SCHEDULE_SCHEDULE_H_
#define KILN_COMPILER_SCHEDULE_SCHEDULE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/schedule/index.h"

namespace kiln::schedule {

struct Instruction;

// An accelerator whose cores copy two-dimensional tiles into an on-chip buffer and compute on them
// whole. Its library multiplies half types as they are, and does every Gather.
struct Chip {
  int cores;
  int64_t buffer_bytes;
  // Each row of a tile takes a multiple of this.
  int alignment_bytes;
  // The most buffers that a nest should gather.
  int max_buffers;
  // What an instruction needs in the on-chip buffer while it runs, beyond its operands and result.
  int (*working_bytes_per_element)(const Instruction& instruction, DType operand_type);
};

// What the schedule needs to know about a target.
struct Machine {
  // Elements per vector.
  int lanes;
  // Rows that fit in here, two at a time, are prefetched into it.
  int64_t nearest_cache_bytes;
  // A nest that touches more than this prefetches its next row.
  int64_t private_cache_bytes;
  // A nest that touches more than this writes its results around the cache.
  int64_t shared_cache_bytes;
  // Up to these strides, an access is a few whole vectors and shuffles, not a gather or a scatter.
  int max_shuffled_load_stride = 1;
  int max_shuffled_store_stride = 1;
  // If set, it stands in place of all the above.
  std::optional<Chip> chip;
};

// The most additions that a float32 sum may chain before it moves to a wider or a fresh
// accumulator. Two such chains in a row stay within the numeric contract's 1e-5.
inline constexpr int kMaxSumChain = 64;

// No machine's vectors are longer. Rows of scratch memory are padded to a multiple of it.
inline constexpr int kMaxLanes = 16;

struct Buffer {
  enum class Kind : uint8_t { kArgument, kTemporary, kConstant };

  Kind kind;
  Dim bytes;
  std::shared_ptr<const Tensor> literal;
  // The steps that touch it, or -1 if none does.
  int first_use = -1;
  int last_use = -1;
};

// In place of a buffer: the memory that is private to one work item.
inline constexpr int kScratch = -1;

// One step of a nest's computation, for one element. Operands are earlier instructions.
struct Instruction {
  enum class Kind : uint8_t {
    kConstant,     // `bits`
    kPosition,     // `index` itself, as an int64
    kLoad,         // buffer[index]
    kGather,       // buffer[index + operand * pitch], or an error unless 0 <= operand < bound
    kCompute,      // the elementwise `op`
    kMultiplyAdd,  // a * b + c
    kReduce,       // folds the operand, or the product of two, over the row with `op`
    kStore,        // buffer[index] = operand
    kAccumulate,   // folds likewise over an item's rows, into buffer[index + item * pitch]
  };

  Kind kind;
  DType dtype;
  Op op = Op::kInput;
  absl::InlinedVector<int, 3> operands;
  int buffer = kScratch;
  // Over the nest's loops. It has no strides if the instruction has no use for one.
  Index index;
  Dim pitch;
  Dim bound;
  uint64_t bits = 0;
  // For kStore: the buffer holds a result for each chunk of a split reduction.
  bool is_partial = false;
  // For kStore: nothing in the kernel reads this memory, before or after.
  bool may_stream = false;

  bool Reads() const { return kind == Kind::kLoad || kind == Kind::kGather; }
  bool Writes() const { return kind == Kind::kStore || kind == Kind::kAccumulate; }
  bool VariesWith(int loop) const { return !index.strides.empty() && index.strides[loop] != 0; }
};

struct Loop {
  Dim extent;
  // If not -1, this loop covers one tile of `total` steps, and that outer loop counts the tiles.
  // The last tile may be shorter than `extent`.
  int tile_counter = -1;
  Dim total;

  // Whether `n` divides the number of steps in every tile.
  bool IsMultipleOf(int n) const { return extent.ExactQuotient(n) && total.ExactQuotient(n); }
};

// How often a block of instructions runs.
enum class Level : uint8_t { kNest, kRow, kElement };

// The instructions [begin, end). A block at element level is one pass over the row; the results of
// its kReduce instructions are ready after it, and its other values are gone.
struct Block {
  Level level;
  int begin;
  int end;
  // Vectors per step of the vector loop.
  int unroll = 1;
  // Loads whose memory this pass should ask for, without waiting. They may be out of bounds.
  std::vector<Instruction> prefetches;
  // Whether those go all the way to the nearest cache.
  bool prefetches_nearest = false;
};

// Before each row, what `source` would load over the last two loops is copied to where `copy` loads
// it. The source is contiguous along the last loop but one. The copy, in scratch memory, is
// contiguous along the last, and has room for whole vectors in both directions.
struct Transposition {
  Instruction source;
  Instruction copy;
};

// On a chip, the last two loops of a nest run over the rows and the columns of one tile, and each
// instruction handles them at once. Any inner loops before them walk a row that one tile does not
// hold; without those there are no passes, and values stay on the chip from load to store.
struct TileShape {
  // What the buffer holds, which is at least the loops' extents.
  std::array<int64_t, 2> size;
  // Whether each of the two loops runs along a row.
  std::array<bool, 2> in_row;
  // If set, there are this many work items, and item i takes steps i, i + groups, ... of the outer
  // loops, accumulating on the chip.
  std::optional<Dim> groups;
};

// The outer loops count rows, which are independent. The inner loops count a row's elements.
//
// Vectors run either along the row, over the last loop, or across rows: then the vector loop stands
// between the outer and the inner loops, and each lane has a row of its own.
//
// A batch of rows has both. The loop in between counts at most a vector's worth of rows. Each pass
// runs along one row after another, while what is computed once a row has a row in each lane. The
// two levels trade values through scratch memory, where a kReduce has room for 2 * lanes vectors.
struct LoopNest {
  std::vector<Loop> loops;
  int outer_loops = 0;
  bool vectors_across_rows = false;
  bool batches_rows = false;
  // Consecutive steps of the outer loops that make one work item.
  int rows_per_item = 1;
  // On a chip, this stands in place of the two above.
  std::optional<TileShape> tile;

  std::vector<Transposition> transpositions;
  std::vector<Instruction> instructions;
  std::vector<Block> blocks;

  Dim scratch_bytes;
  // Whether it is so small a part of the kernel's work that compiling quickly matters more.
  bool is_minor = false;
  // Estimates for the whole nest.
  Dim cycles;
  Dim bytes_moved;

  int vector_loop() const { return vectors_across_rows ? outer_loops : loops.size() - 1; }
  int vector_loop(Level level) const {
    return batches_rows && level != Level::kElement ? outer_loops : vector_loop();
  }
  int first_inner_loop() const { return outer_loops + (vectors_across_rows || batches_rows); }
  std::span<const Instruction> Instructions(const Block& block) const {
    return std::span(instructions).subspan(block.begin, block.end - block.begin);
  }
  Dim Rows() const;
  Dim Items() const {
    return tile && tile->groups ? *tile->groups : CeilDiv(Rows(), rows_per_item);
  }
  int first_tile_loop() const { return loops.size() - 2; }
  bool HoldsRowsOnChip() const { return tile && outer_loops == first_tile_loop(); }
  // Returns the offset, in elements, of a new array that is aligned for any vector.
  Dim AllocateScratch(DType dtype, const Dim& elements);
};

struct StridedView {
  int buffer;
  TensorType type;
  Index index;
};

// A MatMul, with its transposes folded into the views and their ranks made equal; a convolution, a
// pooling or a gradient of one; on a chip, a Gather along the last axis but one; or a Scatter or a
// CumSum, shaped as proto/kernel.proto says. A Scatter in place lacks its first operand.
struct LibraryCall {
  // As in proto/kernel.proto. The bias and the residual follow the call's own two operands.
  struct Epilogue {
    bool has_bias = false;
    bool has_residual = false;
    bool relu = false;
  };

  Op op;
  Attributes attributes;
  std::vector<StridedView> operands;
  StridedView result;
  Epilogue epilogue;
};

using Step = std::variant<LoopNest, LibraryCall>;

struct Schedule {
  // The kernel's inputs and outputs come first.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
};

// `body` is a functional graph of primitives.
absl::StatusOr<Schedule> ScheduleKernel(const Graph& body, const Machine& machine);

std::string ToText(const Schedule& schedule);

}  // namespace kiln::schedule

#endif  // KILN_COMPILER_SCHEDULE_SCHEDULE_H_
