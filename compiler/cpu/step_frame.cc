#include "compiler/cpu/step_frame.h"

#include <string>

#include "compiler/cpu/vector_memory.h"
#include "llvm/IR/Module.h"

namespace kiln::cpu {

StepFrame::StepFrame(VectorBuilder& b, llvm::Module& module,
                     std::span<const schedule::Buffer> buffers, std::span<const int> slots)
    : b_(b), buffers_(buffers), slots_(slots) {
  auto* type = llvm::FunctionType::get(
      b.getInt32Ty(), {b.getPtrTy(), b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty(), b.getPtrTy()},
      /*isVarArg=*/false);
  function_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage,
                                     "nest" + llvm::Twine(module.size()), module);
  function_->setDoesNotThrow();
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function_));
}

llvm::Value* StepFrame::LoadAtEntry(llvm::Type* type, llvm::Value* array, int position) {
  llvm::IRBuilder<> entry(&function_->getEntryBlock(), function_->getEntryBlock().begin());
  return entry.CreateLoad(type, entry.CreateConstGEP1_64(type, array, position));
}

llvm::Value* StepFrame::Address(int buffer) {
  if (buffer == schedule::kScratch) return function_->getArg(4);
  llvm::Value*& address = addresses_[buffer];
  if (address != nullptr) return address;
  if (buffers_[buffer].kind != schedule::Buffer::Kind::kConstant) {
    return address = LoadAtEntry(b_.getPtrTy(), function_->getArg(0), slots_[buffer]);
  }
  llvm::Module& module = *function_->getParent();
  const std::string name = "table" + std::to_string(buffer);
  llvm::GlobalVariable* table = module.getNamedGlobal(name);
  if (table == nullptr) {
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(
        b_.getContext(), buffers_[buffer].literal->bytes(), /*AddNull=*/false);
    table = new llvm::GlobalVariable(module, bytes->getType(), /*isConstant=*/true,
                                     llvm::GlobalValue::PrivateLinkage, bytes, name);
    table->setAlignment(llvm::Align(8));
  }
  return address = table;
}

llvm::Value* StepFrame::Size(const Dim& size) {
  if (size.is_constant()) return b_.getInt64(size.constant());
  llvm::Value*& value = sizes_[size];
  if (value == nullptr) {
    value = LoadAtEntry(b_.getInt64Ty(), function_->getArg(1), arguments_.size());
    arguments_.push_back(size);
  }
  return value;
}

void StepFrame::Return(StepStatus status) {
  if (streams_) FenceStreams(b_);
  b_.CreateRet(b_.getInt32(static_cast<int32_t>(status)));
}

}  // namespace kiln::cpu
