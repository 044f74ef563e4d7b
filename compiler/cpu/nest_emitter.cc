#include "compiler/cpu/nest_emitter.h"

#include <algorithm>
#include <vector>

#include "compiler/cpu/block_emitter.h"
#include "compiler/cpu/control_flow.h"
#include "compiler/cpu/fold.h"
#include "compiler/cpu/vector_memory.h"

namespace kiln::cpu {
namespace {

using schedule::Block;
using schedule::Instruction;
using schedule::Level;

class NestEmitter {
 public:
  NestEmitter(VectorBuilder& b, StepFrame& frame, const schedule::LoopNest& nest,
              const schedule::Machine& machine)
      : b_(b), frame_(frame), nest_(nest), blocks_(b, frame, nest), counters_(blocks_.counters) {
    is_large_ =
        b.CreateICmpSGT(frame.Size(nest.bytes_moved), b.getInt64(machine.shared_cache_bytes));
  }

  void Run() {
    EmitOnce(nest_.blocks.front(), {});
    ForEachRow([&] {
      for (const schedule::Transposition& transposition : nest_.transpositions) {
        Transpose(transposition);
      }
      if (!nest_.vectors_across_rows) return EmitRow({});
      const int loop = nest_.vector_loop();
      ForEachVector(Zero(), Extent(loop), nest_.blocks.back().unroll, nothing_,
                    [&](VectorGroup group) { EmitRow(group); });
    });
    frame_.Return(StepStatus::kOk);
  }

 private:
  // The kReduce instructions of one pass.
  struct Reduction {
    int instruction;
    Fold fold;
    // Whether short float32 sums are added up in a float64 total.
    bool is_wide;

    Fold TotalFold() const { return is_wide ? fold.Wide() : fold; }
  };

  llvm::Value* Zero() { return b_.getInt64(0); }

  llvm::Value* Extent(int loop) {
    const schedule::Loop& bounds = nest_.loops[loop];
    llvm::Value* extent = frame_.Size(bounds.extent);
    if (bounds.tile_counter < 0) return extent;
    llvm::Value* done = Product(b_, counters_[bounds.tile_counter], extent);
    return Smaller(b_, b_.CreateSub(frame_.Size(bounds.total), done), extent);
  }

  void Enter(int loop, llvm::Value* begin, llvm::Value* end, int64_t step, Values& carried,
             llvm::function_ref<void()> body) {
    EmitLoop(b_, begin, end, step, carried, [&](llvm::Value* counter) {
      counters_[loop] = counter;
      body();
    });
    counters_[loop] = nullptr;
  }

  // Divides once to find the first row's counters, then advances them like an odometer.
  void ForEachRow(llvm::function_ref<void()> body) {
    const int outer = nest_.outer_loops;
    if (outer == 0) return body();
    llvm::Value* per_item = b_.getInt64(nest_.rows_per_item);
    llvm::Value* begin = Product(b_, frame_.first_item(), per_item);
    llvm::Value* end = Product(b_, frame_.end_item(), per_item);
    if (nest_.rows_per_item > 1) end = Smaller(b_, end, frame_.Size(nest_.Rows()));

    Values odometer(outer);
    odometer[0] = begin;
    for (int loop = outer - 1; loop > 0; --loop) {
      odometer[loop] = b_.CreateURem(odometer[0], Extent(loop));
      odometer[0] = b_.CreateUDiv(odometer[0], Extent(loop));
    }
    EmitLoop(b_, begin, end, 1, odometer, [&](llvm::Value* row) {
      llvm::copy(odometer, counters_.begin());
      if (nest_.rows_per_item > 1) {
        blocks_.item = b_.CreateUDiv(row, per_item);
        blocks_.is_first_row_of_item = b_.CreateICmpEQ(row, b_.CreateMul(blocks_.item, per_item));
      }
      body();
      llvm::Value* carry = b_.getInt64(1);
      for (int loop = outer - 1; loop > 0; --loop) {
        llvm::Value* next = b_.CreateAdd(odometer[loop], carry);
        llvm::Value* wraps = b_.CreateICmpEQ(next, Extent(loop));
        odometer[loop] = b_.CreateSelect(wraps, Zero(), next);
        carry = b_.CreateZExt(wraps, b_.getInt64Ty());
      }
      odometer[0] = b_.CreateAdd(odometer[0], carry);
    });
  }

  // Covers [begin, end) of the vector loop with groups of `unroll` vectors, then with single masked
  // ones. `begin` is a whole number of groups, and so is `end` unless the loop ends there.
  void ForEachVector(llvm::Value* begin, llvm::Value* end, int unroll, Values& carried,
                     llvm::function_ref<void(VectorGroup)> body) {
    const int loop = nest_.vector_loop();
    const int step = unroll * b_.lanes();
    const bool has_rest = !nest_.loops[loop].IsMultipleOf(step);
    llvm::Value* rest = end;
    if (has_rest) {
      rest = Sum(
          b_, begin,
          b_.CreateAnd(IsConstant(begin, 0) ? end : b_.CreateSub(end, begin), b_.getInt64(-step)));
    }
    Enter(loop, begin, rest, step, carried, [&] { body({unroll}); });
    if (!has_rest) return;
    const bool has_tail = !nest_.loops[loop].IsMultipleOf(b_.lanes());
    Enter(loop, rest, end, b_.lanes(), carried, [&] {
      body({1, has_tail ? FirstLanes(b_, b_.CreateSub(end, counters_[loop])) : nullptr});
    });
  }

  void EmitOnce(const Block& block, VectorGroup group) { blocks_.Emit(block, group, nothing_, 0); }

  void EmitRow(VectorGroup rows) {
    for (const Block& block : nest_.blocks) {
      if (block.level == Level::kRow) EmitOnce(block, rows);
      if (block.level == Level::kElement) EmitPass(block, rows);
    }
  }

  // How many steps of the last loop a float32 accumulator may take.
  int64_t ChainLength(const Block& pass) const {
    return schedule::kMaxSumChain * (nest_.vectors_across_rows ? 1 : pass.unroll * b_.lanes());
  }

  // Each reduction has a total for each vector of `rows`, which outlives the runs of the last loop.
  void EmitPass(const Block& pass, VectorGroup rows) {
    const Dim& last_extent = nest_.loops.back().extent;
    const bool is_one_run = nest_.first_inner_loop() + 1 == nest_.loops.size() &&
                            last_extent.is_constant() &&
                            last_extent.constant() <= ChainLength(pass);
    std::vector<Reduction> reductions;
    Values totals;
    for (int i = pass.begin; i < pass.end; ++i) {
      const Instruction& instruction = nest_.instructions[i];
      if (instruction.kind != Instruction::Kind::kReduce) continue;
      const Fold fold(b_, instruction.op, instruction.dtype);
      reductions.push_back({i, fold, fold.NeedsWideTotal() && !is_one_run});
      totals.append(rows.count, reductions.back().TotalFold().Identity());
    }

    EmitInnerLoops(nest_.first_inner_loop(), pass, rows, reductions, totals);

    llvm::Value** total = totals.begin();
    for (const Reduction& reduction : reductions) {
      Values results(total, total + rows.count);
      total += rows.count;
      for (llvm::Value*& result : results) {
        if (reduction.is_wide) result = b_.CreateFPTrunc(result, b_.VectorOf(DType::kFloat32));
        if (!nest_.vectors_across_rows) result = reduction.fold.AcrossLanes(result);
      }
      blocks_.SetResult(reduction.instruction, std::move(results));
    }
  }

  void EmitInnerLoops(int loop, const Block& pass, VectorGroup rows,
                      const std::vector<Reduction>& reductions, Values& totals) {
    llvm::Value* extent = Extent(loop);
    if (loop + 1 < nest_.loops.size()) {
      return Enter(loop, Zero(), extent, 1, totals,
                   [&] { EmitInnerLoops(loop + 1, pass, rows, reductions, totals); });
    }
    blocks_.HoistAddresses(pass);
    if (!nest_.vectors_across_rows) blocks_.ChooseStreaming(pass, is_large_);
    if (std::ranges::none_of(reductions, &Reduction::is_wide)) {
      return EmitRun(Zero(), extent, pass, rows, reductions, totals);
    }
    const int64_t chain = ChainLength(pass);
    EmitLoop(b_, Zero(), extent, chain, totals, [&](llvm::Value* begin) {
      llvm::Value* end = Smaller(b_, b_.CreateAdd(begin, b_.getInt64(chain)), extent);
      EmitRun(begin, end, pass, rows, reductions, totals);
    });
  }

  // Runs the last loop over [begin, end) with fresh accumulators, and adds those to the totals.
  void EmitRun(llvm::Value* begin, llvm::Value* end, const Block& pass, VectorGroup rows,
               const std::vector<Reduction>& reductions, Values& totals) {
    const int loop = nest_.loops.size() - 1;
    const int width = nest_.vectors_across_rows ? rows.count : pass.unroll;
    Values accumulators;
    for (const Reduction& reduction : reductions) {
      accumulators.append(width, reduction.fold.Identity());
    }
    const auto body = [&](VectorGroup group) { blocks_.Emit(pass, group, accumulators, width); };
    if (nest_.vectors_across_rows) {
      Enter(loop, begin, end, 1, accumulators, [&] { body(rows); });
    } else {
      ForEachVector(begin, end, width, accumulators, body);
    }

    llvm::Value** total = totals.begin();
    llvm::Value** accumulator = accumulators.begin();
    for (const Reduction& reduction : reductions) {
      const Fold total_fold = reduction.TotalFold();
      for (int row = 0; row < rows.count; ++row, ++total, accumulator += width / rows.count) {
        llvm::Value* run =
            reduction.fold.AcrossVectors(Values(accumulator, accumulator + width / rows.count));
        if (reduction.is_wide) run = b_.CreateFPExt(run, b_.VectorOf(DType::kFloat64));
        *total = *total == total_fold.Identity() ? run : total_fold.Step(*total, {run});
      }
    }
  }

  // Goes by squares of lanes x lanes. Past the edge it loads the last line again, or nothing.
  void Transpose(const schedule::Transposition& transposition) {
    const auto& [source, copy] = transposition;
    const int along = nest_.loops.size() - 1;
    const int across = along - 1;
    const int lanes = b_.lanes();
    llvm::Value* lines = Extent(along);
    llvm::Value* line_length = Extent(across);
    llvm::Value* one = b_.getInt64(1);
    const auto is_ragged = [&](int loop) { return !nest_.loops[loop].IsMultipleOf(lanes); };

    Enter(along, Zero(), lines, lanes, nothing_, [&] {
      Enter(across, Zero(), line_length, lanes, nothing_, [&] {
        llvm::Value* mask = is_ragged(across)
                                ? FirstLanes(b_, b_.CreateSub(line_length, counters_[across]))
                                : nullptr;
        llvm::Value* last =
            is_ragged(along) ? b_.CreateSub(b_.CreateSub(lines, one), counters_[along]) : nullptr;
        llvm::Value* from = blocks_.Address(source);
        Values square;
        for (int i = 0; i < lanes; ++i) {
          llvm::Value* line = last ? Smaller(b_, b_.getInt64(i), last) : b_.getInt64(i);
          llvm::Value* offset = Product(b_, line, frame_.Size(source.index.strides[along]));
          square.push_back(
              Load(b_, {source.dtype, Advance(b_, source.dtype, from, offset), one, mask}));
        }
        TransposeSquare(b_, square);
        llvm::Value* to = blocks_.Address(copy);
        for (int i = 0; i < lanes; ++i) {
          llvm::Value* offset = frame_.Size(copy.index.strides[across] * i);
          Store(b_, square[i], {copy.dtype, Advance(b_, copy.dtype, to, offset), one});
        }
      });
    });
  }

  VectorBuilder& b_;
  StepFrame& frame_;
  const schedule::LoopNest& nest_;
  BlockEmitter blocks_;
  Values& counters_;
  llvm::Value* is_large_;
  // For loops that carry no value.
  Values nothing_;
};

}  // namespace

void EmitNest(VectorBuilder& b, StepFrame& frame, const schedule::LoopNest& nest,
              const schedule::Machine& machine) {
  NestEmitter(b, frame, nest, machine).Run();
}

}  // namespace kiln::cpu
