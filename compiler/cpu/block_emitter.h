#ifndef KILN_COMPILER_CPU_BLOCK_EMITTER_H_
#define KILN_COMPILER_CPU_BLOCK_EMITTER_H_

#include <vector>

#include "compiler/cpu/control_flow.h"
#include "compiler/cpu/step_frame.h"
#include "compiler/cpu/vector_memory.h"
#include "compiler/schedule/schedule.h"

namespace kiln::cpu {

// Consecutive vectors along the vector loop, which are computed side by side.
struct VectorGroup {
  int count = 1;
  // Only a lone vector may have one.
  llvm::Value* mask = nullptr;
};

// Emits a nest's instructions as straight-line code, at the point of the loops that the caller has
// reached. Every value is a whole vector: one per vector of the group, or just one, with all lanes
// alike, if it does not vary along the vector loop.
class BlockEmitter {
 public:
  BlockEmitter(VectorBuilder& b, StepFrame& frame, const schedule::LoopNest& nest);

  // Where the caller is: each loop's counter, or null outside that loop.
  Values counters;
  llvm::Value* item = nullptr;
  llvm::Value* is_first_row_of_item = nullptr;

  // Computes the addresses that the block needs as far as the loops entered so far decide them. The
  // caller does this outside the last loop, so that the body only adds that loop's share.
  void HoistAddresses(const schedule::Block& block);
  // How many steps of the last loop bring the block's first streaming store to a cache line. Null
  // if it has none.
  llvm::Value* StepsToAlign(const schedule::Block& block);
  // Decides whether stores stream from step `begin` of the last loop on, if the nest is `large`.
  void ChooseStreaming(const schedule::Block& block, llvm::Value* begin, llvm::Value* large);

  // `totals` holds `stride` running totals for each kReduce of the block, of which the group
  // advances the first `count`.
  void Emit(const schedule::Block& block, VectorGroup group, Values& totals, int stride);
  void SetResult(int instruction, Values vectors) { values_[instruction] = std::move(vectors); }

  // The address of the access at the current counters.
  llvm::Value* Address(const schedule::Instruction& access);

 private:
  llvm::Value* Position(const schedule::Index& index);
  llvm::Value* Offset(const schedule::Index& index, int first_loop);
  llvm::Value* CurrentAddress(const schedule::Instruction& access);
  Lanes LanesOf(const schedule::Instruction& access, llvm::Value* address, int vector,
                llvm::Value* mask);
  Values OperandsOf(const schedule::Instruction& instruction, int vector) const;
  bool Streams(const schedule::Instruction& store) const;

  llvm::Value* Compute(const schedule::Instruction& instruction, llvm::Value* address, int vector,
                       llvm::Value* mask);
  llvm::Value* Gather(const schedule::Instruction& gather, Lanes lanes, llvm::Value* indices);
  void EmitStreamingStores(const schedule::Block& block, VectorGroup group);

  VectorBuilder& b_;
  StepFrame& frame_;
  const schedule::LoopNest& nest_;
  std::vector<Values> values_;
  std::vector<bool> varies_by_lane_;
  // Each access's address over the first `hoisted_loops_` loops.
  absl::flat_hash_map<const schedule::Instruction*, llvm::Value*> hoisted_;
  int hoisted_loops_ = 0;
  // That of the block being emitted.
  int vector_loop_ = 0;
  // Null if nothing in the block streams.
  llvm::Value* streams_ = nullptr;
};

}  // namespace kiln::cpu

#endif  // KILN_COMPILER_CPU_BLOCK_EMITTER_H_
