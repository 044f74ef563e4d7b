#include "compiler/cpu/control_flow.h"

namespace kiln::cpu {
namespace {

// Right after the current block: the back end lays blocks out in the order given.
llvm::BasicBlock* NextBlock(VectorBuilder& b) {
  llvm::BasicBlock* current = b.GetInsertBlock();
  return llvm::BasicBlock::Create(b.getContext(), "", current->getParent(), current->getNextNode());
}

}  // namespace

void EmitLoop(VectorBuilder& b, llvm::Value* begin, llvm::Value* end, int64_t step, Values& carried,
              llvm::function_ref<void(llvm::Value* i)> body) {
  llvm::Value* runs = b.CreateICmpSLT(begin, end);
  const bool is_static = llvm::isa<llvm::Constant>(runs);
  if (runs == b.getFalse()) return;
  if (is_static && b.CreateICmpSLT(b.CreateAdd(begin, b.getInt64(step)), end) == b.getFalse()) {
    return body(begin);
  }

  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* after = NextBlock(b);
  llvm::BasicBlock* head = NextBlock(b);
  is_static ? b.CreateBr(head) : b.CreateCondBr(runs, head, after);

  b.SetInsertPoint(head);
  const auto merge = [&](llvm::Value* initial) {
    llvm::PHINode* phi = b.CreatePHI(initial->getType(), 2);
    phi->addIncoming(initial, before);
    return phi;
  };
  const Values initial = carried;
  llvm::PHINode* i = merge(begin);
  for (llvm::Value*& value : carried) value = merge(value);
  const Values phis = carried;

  body(i);
  llvm::BasicBlock* latch = b.GetInsertBlock();
  llvm::Value* next = b.CreateNSWAdd(i, b.getInt64(step));
  b.CreateCondBr(b.CreateICmpSLT(next, end), head, after);
  i->addIncoming(next, latch);

  b.SetInsertPoint(after);
  for (int k = 0; k < carried.size(); ++k) {
    llvm::cast<llvm::PHINode>(phis[k])->addIncoming(carried[k], latch);
    if (is_static) continue;
    llvm::PHINode* result = merge(initial[k]);
    result->addIncoming(carried[k], latch);
    carried[k] = result;
  }
}

void EmitIfElse(VectorBuilder& b, llvm::Value* condition, llvm::function_ref<void()> if_true,
                llvm::function_ref<void()> if_false) {
  llvm::BasicBlock* after = NextBlock(b);
  llvm::BasicBlock* false_block = NextBlock(b);
  llvm::BasicBlock* true_block = NextBlock(b);
  b.CreateCondBr(condition, true_block, false_block);
  for (const auto& [block, emit] : {std::pair(true_block, if_true), {false_block, if_false}}) {
    b.SetInsertPoint(block);
    emit();
    if (b.GetInsertBlock()->getTerminator() == nullptr) b.CreateBr(after);
  }
  b.SetInsertPoint(after);
}

bool IsConstant(llvm::Value* x, int64_t value) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(x);
  return constant != nullptr && constant->getSExtValue() == value;
}

llvm::Value* Sum(VectorBuilder& b, llvm::Value* x, llvm::Value* y) {
  return IsConstant(x, 0) ? y : IsConstant(y, 0) ? x : b.CreateAdd(x, y);
}

llvm::Value* Product(VectorBuilder& b, llvm::Value* x, llvm::Value* y) {
  if (IsConstant(x, 0) || IsConstant(y, 1)) return x;
  if (IsConstant(y, 0) || IsConstant(x, 1)) return y;
  return b.CreateMul(x, y);
}

llvm::Value* Smaller(VectorBuilder& b, llvm::Value* x, llvm::Value* y) {
  return b.CreateSelect(b.CreateICmpSLT(x, y), x, y);
}

}  // namespace kiln::cpu
