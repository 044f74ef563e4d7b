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

// In a shorter row, too few whole cache lines would be left to stream.
constexpr int64_t kMinAlignedLength = 256;

class NestEmitter {
 public:
  NestEmitter(VectorBuilder& b, StepFrame& frame, const schedule::LoopNest& nest,
              const schedule::Machine& machine)
      : b_(b), frame_(frame), nest_(nest), blocks_(b, frame, nest), counters_(blocks_.counters) {
    outgrows_cache_ = !nest.bytes_moved.is_constant() ||
                      nest.bytes_moved.constant() > machine.private_cache_bytes;
    is_large_ =
        b.CreateICmpSGT(frame.Size(nest.bytes_moved), b.getInt64(machine.shared_cache_bytes));
  }

  void Run() {
    EmitOnce(nest_.blocks.front(), {});
    ForEachRow([&] {
      for (const schedule::Transposition& transposition : nest_.transpositions) {
        Transpose(transposition);
      }
      if (nest_.batches_rows) return EmitBatch();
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
  // ones. If `is_regular`, `begin` is a whole number of groups, and so is `end` unless the loop
  // ends there.
  void ForEachVector(llvm::Value* begin, llvm::Value* end, int unroll, Values& carried,
                     llvm::function_ref<void(VectorGroup)> body, bool is_regular = true) {
    const int loop = nest_.vector_loop();
    const int step = unroll * b_.lanes();
    const bool has_rest = !is_regular || !nest_.loops[loop].IsMultipleOf(step);
    llvm::Value* rest = end;
    const bool is_all_masked = has_rest && nest_.is_minor && b_.target() == Target::kAvx512;
    if (is_all_masked) {
      rest = begin;
    } else if (has_rest) {
      rest = Sum(
          b_, begin,
          b_.CreateAnd(IsConstant(begin, 0) ? end : b_.CreateSub(end, begin), b_.getInt64(-step)));
    }
    if (!is_all_masked) Enter(loop, begin, rest, step, carried, [&] { body({unroll}); });
    if (!has_rest) return;
    const bool has_tail = !is_regular || !nest_.loops[loop].IsMultipleOf(b_.lanes());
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

  void EmitBatch() {
    const int loop = nest_.outer_loops;
    llvm::Value* rows = Extent(loop);
    const bool is_full = nest_.loops[loop].IsMultipleOf(b_.lanes());
    for (const Block& block : nest_.blocks) {
      if (block.level == Level::kElement) {
        Enter(loop, Zero(), rows, 1, nothing_, [&] { EmitPass(block, {}); });
        FoldBatch(block);
      } else if (block.level == Level::kRow && block.begin < block.end) {
        counters_[loop] = Zero();
        EmitOnce(block, {1, is_full ? nullptr : FirstLanes(b_, rows)});
        counters_[loop] = nullptr;
      }
    }
  }

  // One of the vectors in which a batch folds a reduction.
  Lanes Slot(const Instruction& reduction, llvm::Value* number) {
    llvm::Value* offset =
        Sum(b_, Product(b_, number, b_.getInt64(b_.lanes())), frame_.Size(reduction.index.offset));
    return {reduction.dtype,
            Advance(b_, reduction.dtype, frame_.Address(schedule::kScratch), offset),
            b_.getInt64(1)};
  }

  // The pass has left each row's total in a slot. Taking the slots as a queue, each step folds the
  // two oldest into a new one, until the last has a row in each lane.
  void FoldBatch(const Block& pass) {
    const std::vector<Reduction> reductions = ReductionsOf(pass);
    if (reductions.empty()) return;
    Values results(reductions.size());
    EmitLoop(b_, Zero(), b_.getInt64(b_.lanes() - 1), 1, nothing_, [&](llvm::Value* step) {
      llvm::Value* oldest = b_.CreateAdd(step, step);
      for (int k = 0; k < reductions.size(); ++k) {
        const Instruction& instruction = nest_.instructions[reductions[k].instruction];
        llvm::Value* first = Load(b_, Slot(instruction, oldest));
        llvm::Value* second = Load(b_, Slot(instruction, b_.CreateAdd(oldest, b_.getInt64(1))));
        results[k] = reductions[k].fold.AcrossPairs(first, second);
        Store(b_, results[k], Slot(instruction, b_.CreateAdd(step, b_.getInt64(b_.lanes()))));
      }
    });
    for (int k = 0; k < reductions.size(); ++k) {
      blocks_.SetResult(reductions[k].instruction, {results[k]});
    }
  }

  // How many steps of the last loop a float32 accumulator may take.
  int64_t ChainLength(const Block& pass) const {
    return schedule::kMaxSumChain * (nest_.vectors_across_rows ? 1 : pass.unroll * b_.lanes());
  }

  // Whether a term of a sum goes through few enough additions, in its run of the last loop and then
  // among the runs, to stay in float32.
  bool HasShortChains(const Block& pass) const {
    Dim runs = 1;
    for (int loop = nest_.first_inner_loop(); loop + 1 < nest_.loops.size(); ++loop) {
      runs = runs * nest_.loops[loop].extent;
    }
    const int64_t step = ChainLength(pass) / schedule::kMaxSumChain;
    const Dim additions = CeilDiv(nest_.loops.back().extent, step) + runs - 1;
    return additions.is_constant() && additions.constant() <= schedule::kMaxSumChain;
  }

  std::vector<Reduction> ReductionsOf(const Block& pass) {
    const bool has_short_chains = HasShortChains(pass);
    std::vector<Reduction> reductions;
    for (int i = pass.begin; i < pass.end; ++i) {
      const Instruction& instruction = nest_.instructions[i];
      if (instruction.kind != Instruction::Kind::kReduce) continue;
      const Fold fold(b_, instruction.op, instruction.dtype);
      reductions.push_back({i, fold, fold.NeedsWideTotal() && !has_short_chains});
    }
    return reductions;
  }

  // Each reduction has a total for each vector of `rows`, which outlives the runs of the last loop.
  void EmitPass(const Block& pass, VectorGroup rows) {
    const std::vector<Reduction> reductions = ReductionsOf(pass);
    Values totals;
    for (const Reduction& reduction : reductions) {
      totals.append(rows.count, reduction.TotalFold().Identity());
    }

    EmitInnerLoops(nest_.first_inner_loop(), pass, rows, reductions, totals);

    llvm::Value** total = totals.begin();
    for (const Reduction& reduction : reductions) {
      Values results(total, total + rows.count);
      total += rows.count;
      for (llvm::Value*& result : results) {
        if (reduction.is_wide) result = b_.CreateFPTrunc(result, b_.VectorOf(DType::kFloat32));
      }
      if (nest_.batches_rows) {
        const Instruction& instruction = nest_.instructions[reduction.instruction];
        Store(b_, results[0], Slot(instruction, counters_[nest_.outer_loops]));
        continue;
      }
      if (!nest_.vectors_across_rows) results[0] = reduction.fold.AcrossLanes(results[0]);
      blocks_.SetResult(reduction.instruction, std::move(results));
    }
  }

  // Streaming stores need alignment, so the elements before the first whole cache line go first,
  // through the same code. A pass that reduces cannot do this: its bits would depend on addresses.
  void EmitAlignedRuns(llvm::Value* head, llvm::Value* extent, const Block& pass) {
    llvm::Value* is_long = b_.CreateICmpSGE(extent, b_.getInt64(kMinAlignedLength));
    head = b_.CreateSelect(b_.CreateAnd(is_long, is_large_), head, Zero());
    llvm::Value* first_run = b_.CreateZExt(b_.CreateIsNull(head), b_.getInt64Ty());
    EmitLoop(b_, first_run, b_.getInt64(2), 1, nothing_, [&](llvm::Value* run) {
      llvm::Value* is_head = b_.CreateIsNull(run);
      llvm::Value* begin = b_.CreateSelect(is_head, Zero(), head);
      llvm::Value* end = b_.CreateSelect(is_head, head, extent);
      blocks_.ChooseStreaming(pass, begin, is_large_);
      const auto body = [&](VectorGroup group) { blocks_.Emit(pass, group, nothing_, 0); };
      ForEachVector(begin, end, pass.unroll, nothing_, body, /*is_regular=*/false);
    });
  }

  void EmitInnerLoops(int loop, const Block& pass, VectorGroup rows,
                      const std::vector<Reduction>& reductions, Values& totals) {
    llvm::Value* extent = Extent(loop);
    if (loop + 1 < nest_.loops.size()) {
      return Enter(loop, Zero(), extent, 1, totals,
                   [&] { EmitInnerLoops(loop + 1, pass, rows, reductions, totals); });
    }
    blocks_.HoistAddresses(pass);
    if (!nest_.vectors_across_rows) {
      const Dim& length = nest_.loops[loop].extent;
      const bool is_short =
          length.is_constant() ? length.constant() < kMinAlignedLength : nest_.batches_rows;
      llvm::Value* head = reductions.empty() && !is_short ? blocks_.StepsToAlign(pass) : nullptr;
      if (head != nullptr) return EmitAlignedRuns(head, extent, pass);
      blocks_.ChooseStreaming(pass, Zero(), is_large_);
    }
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
    // The hardware cannot follow so many short lines, so each asks for its like in the next tile.
    llvm::Value* ahead = outgrows_cache_ && nest_.outer_loops > 0
                             ? frame_.Size(source.index.strides[nest_.outer_loops - 1])
                             : nullptr;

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
          llvm::Value* address = Advance(b_, source.dtype, from, offset);
          square.push_back(Load(b_, {source.dtype, address, one, mask}));
          if (ahead) Prefetch(b_, Advance(b_, source.dtype, address, ahead), false);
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
  bool outgrows_cache_;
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
