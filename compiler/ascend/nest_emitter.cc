#include "compiler/ascend/nest_emitter.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "compiler/ascend/elementwise.h"
#include "compiler/ascend/functions.h"
#include "compiler/ascend/memory.h"

namespace kiln::ascend {
namespace {

using schedule::Block;
using schedule::Instruction;
using schedule::Level;
using schedule::LoopNest;
using Kind = Instruction::Kind;

class NestEmitter {
 public:
  NestEmitter(const LoopNest& nest, Function& function)
      : nest_(nest),
        tile_(*nest.tile),
        function_(function),
        counters_(nest.loops.size()),
        values_(nest.instructions.size(), Tile(0)) {
    FindSides();
  }

  void Run() {
    SetExtents(-1, 0);
    Emit(nest_.blocks.front());
    function_.For(function_.Block(), Size(nest_.Items()), function_.Blocks(), [&](const Int& item) {
      item_ = item;
      tile_.groups ? EmitGroup() : EmitRows(item);
    });
  }

 private:
  Int Size(const Dim& size) { return function_.Size(size); }
  static Reducer ReducerOf(const Instruction& fold) { return {fold.op, fold.dtype}; }

  // A reduction folds the sides that run along a row, and an accumulation the others.
  bool Folds(const Instruction& instruction, int side) const {
    return instruction.kind == (tile_.in_row[side] ? Kind::kReduce : Kind::kAccumulate);
  }

  // A loop has to know the shapes that it carries before its body is written.
  void FindSides() {
    for (const Instruction& instruction : nest_.instructions) {
      Sides sides = {};
      for (int side : {0, 1}) {
        sides[side] = instruction.VariesWith(nest_.first_tile_loop() + side);
        for (int operand : instruction.operands) sides[side] |= sides_[operand][side];
        sides[side] &= !Folds(instruction, side);
      }
      sides_.push_back(sides);
    }
  }

  // Sets the extents of the tile's sides whose tile counters are in [begin, end).
  void SetExtents(int begin, int end) {
    for (int side : {0, 1}) {
      const schedule::Loop& loop = nest_.loops[nest_.first_tile_loop() + side];
      if (loop.tile_counter < begin || loop.tile_counter >= end) continue;
      const Int full = Size(loop.extent);
      extents_[side] = loop.tile_counter < 0
                           ? full
                           : Min(Size(loop.total) - counters_[loop.tile_counter] * full, full);
    }
  }

  // The loops [begin, end) run as one.
  void SetCounters(int begin, int end, Int step) {
    for (int loop = end - 1; loop > begin; --loop) {
      const Int extent = Size(nest_.loops[loop].extent);
      counters_[loop] = step % extent;
      step = step / extent;
    }
    if (begin < end) counters_[begin] = step;
    SetExtents(begin, end);
  }

  void EmitRows(const Int& step) {
    SetCounters(0, nest_.outer_loops, step);
    for (const Block& block : std::span(nest_.blocks).subspan(1)) {
      block.level == Level::kElement ? EmitPass(block) : Emit(block);
    }
  }

  std::vector<int> Find(Kind kind, int begin, int end) const {
    std::vector<int> found;
    for (int i = begin; i < end; ++i) {
      if (nest_.instructions[i].kind == kind) found.push_back(i);
    }
    return found;
  }

  // Runs `body` for a range of steps, and combines what it leaves for each of `folds`. Past the
  // longest chain that is accurate enough, a sum also gathers its rounding errors.
  void Total(const std::vector<int>& folds, const Int& begin, const Int& end, const Int& stride,
             bool is_long, absl::FunctionRef<void(const Int&)> body) {
    const auto compensates = [&](int i) {
      return is_long && nest_.instructions[i].op == Op::kReduceSum &&
             IsFloat(nest_.instructions[i].dtype);
    };
    Tiles start;
    for (int i : folds) {
      start.push_back(Spread(ReducerOf(nest_.instructions[i]).Identity(function_), sides_[i]));
      if (compensates(i)) start.push_back(Spread(start.back().Like(0), sides_[i]));
    }
    const Tiles totals =
        Repeat(begin, end, stride, start, [&](const Int& step, const Tiles& state) {
          body(step);
          Tiles next;
          for (int i : folds) {
            const Tile& total = state[next.size()];
            if (!compensates(i)) {
              next.push_back(Combine(ReducerOf(nest_.instructions[i]).op(), total, values_[i]));
              continue;
            }
            const Pair sum = ExactSum(total, values_[i]);
            next.push_back(sum.high);
            next.push_back(state[next.size()] + sum.low);
          }
          return next;
        });
    auto total = totals.begin();
    for (int i : folds) {
      Tile sum = *total++;
      if (compensates(i)) sum = Select(Abs(sum) < kInfinity, sum + *total++, sum);
      values_[i] = ReducerOf(nest_.instructions[i]).Leave(sum);
    }
  }

  void EmitGroup() {
    const std::vector<int> folds = Find(Kind::kAccumulate, 0, nest_.instructions.size());
    Total(folds, item_, Size(nest_.Rows()), Size(*tile_.groups), /*is_long=*/false,
          [&](const Int& step) { EmitRows(step); });
    for (int i : folds) Write(nest_.instructions[i], values_[i]);
  }

  void EmitPass(const Block& pass) {
    Dim steps = 1;
    for (int loop = nest_.outer_loops; loop < nest_.first_tile_loop(); ++loop) {
      steps = steps * nest_.loops[loop].extent;
    }
    const bool is_long = !steps.is_constant() || steps.constant() > schedule::kMaxSumChain;
    Total(Find(Kind::kReduce, pass.begin, pass.end), Size(0), Size(steps), Size(1), is_long,
          [&](const Int& step) {
            SetCounters(nest_.outer_loops, nest_.first_tile_loop(), step);
            Emit(pass);
          });
  }

  void Emit(const Block& block) {
    for (int i = block.begin; i < block.end; ++i) values_[i] = Value(i);
  }

  Tile Value(int i) {
    const Instruction& instruction = nest_.instructions[i];
    Tiles operands;
    for (int operand : instruction.operands) operands.push_back(values_[operand]);
    switch (instruction.kind) {
      case Kind::kConstant:
        return Constant(function_, instruction.dtype, instruction.bits);
      case Kind::kPosition:
        return Position(instruction, IsInt32Enough(i) ? DType::kInt32 : DType::kInt64);
      case Kind::kLoad:
        return FromStored(Load(PlaceOf(instruction)), instruction.dtype);
      case Kind::kCompute:
        return Elementwise(instruction.op, nest_.instructions[instruction.operands.back()].dtype,
                           instruction.dtype, std::move(operands));
      case Kind::kMultiplyAdd:
        return operands[0] * operands[1] + operands[2];
      case Kind::kReduce: {
        const Tile folded = FoldTile(instruction, operands);
        return nest_.HoldsRowsOnChip() ? ReducerOf(instruction).Leave(folded) : folded;
      }
      case Kind::kAccumulate: {
        const Tile folded = FoldTile(instruction, operands);
        return tile_.groups ? folded : Write(instruction, ReducerOf(instruction).Leave(folded));
      }
      case Kind::kStore:
        return Write(instruction, operands[0]);
      case Kind::kGather:
        break;
    }
    LOG(FATAL) << "a chip's library does every Gather";
  }

  Tile FoldTile(const Instruction& instruction, const Tiles& operands) {
    const Reducer reducer = ReducerOf(instruction);
    Tile x = reducer.Enter(operands.size() == 2 ? operands[0] * operands[1] : operands[0]);
    for (int side : {1, 0}) {
      if (Folds(instruction, side))
        x = Fold(reducer.op(), x, reducer.Identity(function_), side, extents_[side]);
    }
    return x;
  }

  Tile Write(const Instruction& instruction, const Tile& value) {
    Store(PlaceOf(instruction), ToStored(value, instruction.dtype));
    return value;
  }

  // Of the tile's first element.
  Int Offset(const Instruction& instruction) {
    Int offset = Size(instruction.index.offset);
    for (int loop = 0; loop < nest_.first_tile_loop(); ++loop) {
      if (instruction.VariesWith(loop))
        offset = offset + counters_[loop] * Size(instruction.index.strides[loop]);
    }
    return instruction.kind == Kind::kAccumulate ? offset + item_ * Size(instruction.pitch)
                                                 : offset;
  }

  Place PlaceOf(const Instruction& access) {
    const DType dtype = StoredType(access.dtype);
    const Dim* strides = &access.index.strides[nest_.first_tile_loop()];
    return {function_.Buffer(access.buffer, dtype),
            dtype,
            Offset(access),
            {strides[0], strides[1]},
            extents_};
  }

  // Whether a position is small, or only its low bits are used.
  bool IsInt32Enough(int i) const {
    const schedule::Index& index = nest_.instructions[i].index;
    Dim end = index.offset;
    for (int loop = 0; loop < nest_.loops.size(); ++loop) {
      end = end + Max(index.strides[loop], 0) * nest_.loops[loop].extent;
    }
    if (end.is_constant() && std::in_range<int32_t>(end.constant())) return true;
    return std::ranges::all_of(nest_.instructions, [&](const Instruction& user) {
      return std::ranges::count(user.operands, i) == 0 ||
             (user.op == Op::kCast && IsInteger(user.dtype) && ByteSize(user.dtype) <= 4);
    });
  }

  Tile Position(const Instruction& instruction, DType dtype) {
    Tile position = Tile::FromInt(Offset(instruction), dtype);
    for (int side : {0, 1}) {
      const Dim& stride = instruction.index.strides[nest_.first_tile_loop() + side];
      if (stride == 0) continue;
      const Tile count = Tile::Count(function_, side);
      const Tile steps = dtype == count.dtype ? count : Convert("arith.extsi", count, dtype);
      position = steps * Tile::FromInt(Size(stride), dtype) + position;
    }
    return position;
  }

  const LoopNest& nest_;
  const schedule::TileShape& tile_;
  Function& function_;
  Int item_;
  std::vector<Int> counters_;
  Extents extents_;
  // For each instruction.
  std::vector<Sides> sides_;
  Tiles values_;
};

}  // namespace

std::string EmitNest(const LoopNest& nest, schedule::EmittedNest& emitted) {
  Function function(nest.tile->size);
  NestEmitter(nest, function).Run();
  return std::move(function).Finish(emitted);
}

}  // namespace kiln::ascend
