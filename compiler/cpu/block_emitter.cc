#include "compiler/cpu/block_emitter.h"

#include <algorithm>

#include "compiler/cpu/elementwise.h"
#include "compiler/cpu/fold.h"

namespace kiln::cpu {

using schedule::Block;
using schedule::Instruction;
using Kind = Instruction::Kind;

namespace {

int LoopsEntered(const Values& counters) {
  return llvm::find(counters, nullptr) - counters.begin();
}

}  // namespace

BlockEmitter::BlockEmitter(VectorBuilder& b, StepFrame& frame, const schedule::LoopNest& nest)
    : counters(nest.loops.size()),
      b_(b),
      frame_(frame),
      nest_(nest),
      values_(nest.instructions.size()) {
  const auto varies = [&](int operand) -> bool { return varies_by_lane_[operand]; };
  for (const Block& block : nest.blocks) {
    for (const Instruction& instruction : nest.Instructions(block)) {
      varies_by_lane_.push_back(instruction.kind == Kind::kReduce
                                    ? nest.vectors_across_rows || nest.batches_rows
                                    : instruction.VariesWith(nest.vector_loop(block.level)) ||
                                          std::ranges::any_of(instruction.operands, varies));
    }
  }
}

llvm::Value* BlockEmitter::Position(const schedule::Index& index) {
  return Sum(b_, Offset(index, 0), frame_.Size(index.offset));
}

// What the loops from `first_loop` on add to the position.
llvm::Value* BlockEmitter::Offset(const schedule::Index& index, int first_loop) {
  llvm::Value* offset = b_.getInt64(0);
  for (int loop = first_loop; loop < LoopsEntered(counters); ++loop) {
    offset = Sum(b_, offset, Product(b_, counters[loop], frame_.Size(index.strides[loop])));
  }
  return offset;
}

llvm::Value* BlockEmitter::Address(const Instruction& access) {
  llvm::Value* offset = Position(access.index);
  if (access.kind == Kind::kAccumulate) {
    offset = Sum(b_, offset, Product(b_, item, frame_.Size(access.pitch)));
  }
  return Advance(b_, access.dtype, frame_.Address(access.buffer), offset);
}

void BlockEmitter::HoistAddresses(const Block& block) {
  hoisted_.clear();
  hoisted_loops_ = LoopsEntered(counters);
  streams_ = nullptr;
  for (const Instruction& access : nest_.Instructions(block)) {
    if (access.Reads() || access.Writes()) hoisted_[&access] = Address(access);
  }
  for (const Instruction& load : block.prefetches) hoisted_[&load] = Address(load);
}

llvm::Value* BlockEmitter::CurrentAddress(const Instruction& access) {
  const auto hoisted = hoisted_.find(&access);
  if (hoisted == hoisted_.end()) return Address(access);
  return Advance(b_, access.dtype, hoisted->second, Offset(access.index, hoisted_loops_));
}

bool BlockEmitter::Streams(const Instruction& store) const {
  return store.may_stream && store.index.strides.back() == 1 && CanStream(b_, store.dtype);
}

llvm::Value* BlockEmitter::StepsToAlign(const Block& block) {
  for (const Instruction& store : nest_.Instructions(block)) {
    if (Streams(store)) return ElementsToCacheLine(b_, store.dtype, hoisted_.at(&store));
  }
  return nullptr;
}

void BlockEmitter::ChooseStreaming(const Block& block, llvm::Value* begin, llvm::Value* large) {
  for (const Instruction& store : nest_.Instructions(block)) {
    if (!Streams(store)) continue;
    llvm::Value* first = Advance(b_, store.dtype, hoisted_.at(&store), begin);
    streams_ = b_.CreateAnd(IsAlignedToStream(b_, store.dtype, first),
                            streams_ == nullptr ? large : streams_);
    frame_.NoteStreaming();
  }
}

Lanes BlockEmitter::LanesOf(const Instruction& access, llvm::Value* address, int vector,
                            llvm::Value* mask) {
  const Dim& stride = access.index.strides[vector_loop_];
  // Scratch memory is padded, and a load cannot take its value straight from a masked store.
  if (access.buffer == schedule::kScratch && access.Writes()) mask = nullptr;
  return {access.dtype,
          Advance(b_, access.dtype, address, frame_.Size(stride * (vector * b_.lanes()))),
          frame_.Size(stride), mask};
}

Values BlockEmitter::OperandsOf(const Instruction& instruction, int vector) const {
  Values operands;
  for (int operand : instruction.operands) {
    operands.push_back(values_[operand][values_[operand].size() == 1 ? 0 : vector]);
  }
  return operands;
}

llvm::Value* BlockEmitter::Gather(const Instruction& gather, Lanes lanes, llvm::Value* indices) {
  const bool is_signed = IsSigned(nest_.instructions[gather.operands[0]].dtype);
  const bool is_uniform = !varies_by_lane_[gather.operands[0]];
  if (is_uniform) indices = b_.CreateExtractElement(indices, uint64_t{0});
  const auto like_indices = [&](llvm::Value* size) { return is_uniform ? size : b_.Splat(size); };
  llvm::Value* bound = like_indices(frame_.Size(gather.bound));
  indices = b_.CreateIntCast(indices, bound->getType(), is_signed);

  // As unsigned numbers, negative indices are beyond any bound.
  llvm::Value* stray = b_.CreateICmpUGE(indices, bound);
  if (!is_uniform) {
    if (lanes.mask != nullptr) stray = b_.CreateAnd(stray, lanes.mask);
    stray = b_.CreateIsNotNull(b_.CreateBitCast(stray, b_.getIntNTy(b_.lanes())));
  }
  EmitIfElse(b_, stray, [&] { frame_.Return(StepStatus::kIndexOutOfRange); }, [] {});

  llvm::Value* offsets = b_.CreateMul(indices, like_indices(frame_.Size(gather.pitch)));
  if (is_uniform) {
    lanes.address = Advance(b_, gather.dtype, lanes.address, offsets);
  } else {
    lanes.spacing = b_.CreateAdd(offsets, Ramp(b_, lanes.spacing));
  }
  return Load(b_, lanes);
}

// Gives null for an instruction that only writes.
llvm::Value* BlockEmitter::Compute(const Instruction& instruction, llvm::Value* address, int vector,
                                   llvm::Value* mask) {
  const Values operands = OperandsOf(instruction, vector);
  const Lanes lanes = address ? LanesOf(instruction, address, vector, mask) : Lanes{};
  switch (instruction.kind) {
    case Kind::kConstant:
      return ConstantVector(b_, instruction.dtype, instruction.bits);
    case Kind::kPosition: {
      const Dim& stride = instruction.index.strides[vector_loop_];
      llvm::Value* first =
          Sum(b_, Position(instruction.index), frame_.Size(stride * (vector * b_.lanes())));
      return b_.CreateAdd(b_.Splat(first), Ramp(b_, frame_.Size(stride)));
    }
    case Kind::kLoad:
      return Load(b_, lanes);
    case Kind::kGather:
      return Gather(instruction, lanes, operands[0]);
    case Kind::kCompute:
      return EmitElementwise(b_, instruction.op,
                             nest_.instructions[instruction.operands.back()].dtype,
                             instruction.dtype, operands);
    case Kind::kMultiplyAdd:
      return EmitMultiplyAdd(b_, operands[0], operands[1], operands[2]);
    case Kind::kAccumulate: {
      const Fold fold(b_, instruction.op, instruction.dtype);
      llvm::Value* total = b_.CreateSelect(is_first_row_of_item, fold.Identity(), Load(b_, lanes));
      Store(b_, fold.Step(total, operands), lanes);
      return nullptr;
    }
    default:
      Store(b_, operands[0], lanes);
      return nullptr;
  }
}

void BlockEmitter::EmitStreamingStores(const Block& block, VectorGroup group) {
  const auto store_all = [&](auto* write) {
    for (const Instruction& store : nest_.Instructions(block)) {
      if (!Streams(store)) continue;
      llvm::Value* address = CurrentAddress(store);
      for (int vector = 0; vector < group.count; ++vector) {
        write(b_, OperandsOf(store, vector)[0], LanesOf(store, address, vector, nullptr));
      }
    }
  };
  EmitIfElse(b_, streams_, [&] { store_all(Stream); }, [&] { store_all(Store); });
}

void BlockEmitter::Emit(const Block& block, VectorGroup group, Values& totals, int stride) {
  vector_loop_ = nest_.vector_loop(block.level);
  for (const Instruction& load : block.prefetches) {
    if (group.mask != nullptr) break;
    llvm::Value* address = CurrentAddress(load);
    const int per_line = kCacheLineBytes / ByteSize(load.dtype);
    for (int element = 0; element < group.count * b_.lanes(); element += per_line) {
      Prefetch(b_, Advance(b_, load.dtype, address, b_.getInt64(element)),
               block.prefetches_nearest);
    }
  }

  const bool may_stream =
      block.level == schedule::Level::kElement && streams_ != nullptr && group.mask == nullptr;
  llvm::Value** total = totals.begin();
  for (int i = block.begin; i < block.end; ++i) {
    const Instruction& instruction = nest_.instructions[i];
    if (may_stream && Streams(instruction)) continue;
    if (instruction.kind == Kind::kReduce) {
      const Fold fold(b_, instruction.op, instruction.dtype);
      // Across rows, a lane that is off belongs to no row, and may hold anything.
      llvm::Value* mask = nest_.vectors_across_rows ? nullptr : group.mask;
      for (int vector = 0; vector < group.count; ++vector) {
        total[vector] = fold.Step(total[vector], OperandsOf(instruction, vector), mask);
      }
      total += stride;
      continue;
    }
    const bool is_access = instruction.Reads() || instruction.Writes();
    llvm::Value* address = is_access ? CurrentAddress(instruction) : nullptr;
    values_[i].resize(varies_by_lane_[i] ? group.count : 1);
    for (int vector = 0; vector < values_[i].size(); ++vector) {
      values_[i][vector] = Compute(instruction, address, vector, group.mask);
    }
  }
  if (may_stream) EmitStreamingStores(block, group);
}

}  // namespace kiln::cpu
