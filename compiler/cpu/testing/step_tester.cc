#include "compiler/cpu/testing/step_tester.h"

#include <sys/mman.h>

#include <cstring>

#include "absl/log/check.h"
#include "compiler/cpu/elementwise.h"
#include "compiler/cpu/vector_builder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"

namespace kiln::cpu {
namespace {

llvm::Value* FromWords(VectorBuilder& builder, llvm::Value* words, DType type) {
  llvm::Type* bits = builder.getIntNTy(builder.ElementType(type)->getScalarSizeInBits());
  return builder.CreateBitCast(builder.CreateTrunc(words, builder.VectorOf(bits)),
                               builder.VectorOf(type));
}

llvm::Value* ToWords(VectorBuilder& builder, llvm::Value* vector, DType type) {
  CHECK(vector->getType() == builder.VectorOf(type));
  llvm::Value* bits =
      builder.CreateBitCast(vector, llvm::VectorType::getInteger(builder.VectorOf(type)));
  return builder.CreateZExt(bits, builder.VectorOf(DType::kUint64));
}

absl::Span<char> BytesOf(Elements& elements) {
  return {reinterpret_cast<char*>(elements.data()), elements.size() * sizeof(uint64_t)};
}

}  // namespace

absl::StatusOr<MachineCode> CompileLoop(Target target, int buffer_count, LoopBody body) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = NewModule(context, target);
  VectorBuilder builder(context, target);
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Type* index = builder.getInt64Ty();
  llvm::Function* step = llvm::Function::Create(
      llvm::FunctionType::get(builder.getInt32Ty(), {pointer, pointer, index, index, pointer},
                              false),
      llvm::Function::ExternalLinkage, "step", *module);
  auto* entry = llvm::BasicBlock::Create(context, "", step);
  auto* loop = llvm::BasicBlock::Create(context, "", step);
  auto* exit = llvm::BasicBlock::Create(context, "", step);

  builder.SetInsertPoint(entry);
  std::vector<llvm::Value*> buffers;
  for (int i = 0; i < buffer_count; ++i) {
    buffers.push_back(
        builder.CreateLoad(pointer, builder.CreateConstGEP1_64(pointer, step->getArg(0), i)));
  }
  builder.CreateBr(loop);

  builder.SetInsertPoint(loop);
  llvm::PHINode* item = builder.CreatePHI(index, 2);
  body(builder, buffers, item);
  llvm::Value* next = builder.CreateAdd(item, builder.getInt64(1));
  builder.CreateCondBr(builder.CreateICmpSLT(next, step->getArg(3)), loop, exit);
  item->addIncoming(step->getArg(2), entry);
  item->addIncoming(next, builder.GetInsertBlock());

  builder.SetInsertPoint(exit);
  builder.CreateRet(builder.getInt32(0));
  CHECK(!llvm::verifyModule(*module, &llvm::errs()));
  return GenerateMachineCode(*module, target);
}

bool RunStep(Target target, const StepCall& call) {
  if (!HostCanRun(target)) {
    if (target != Target::kAarch64) return false;
    const absl::StatusOr<StepStatus> status = RunOnAarch64(call);
    CHECK_OK(status);
    CHECK(*status == StepStatus::kOk);
    return true;
  }
  const size_t size = call.code.size();
  auto* code = static_cast<char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  PCHECK(code != MAP_FAILED);
  std::memcpy(code, call.code.data(), size);
  __builtin___clear_cache(code, code + size);
  std::vector<void*> buffers;
  for (const absl::Span<char> buffer : call.buffers) buffers.push_back(buffer.data());
  std::vector<char> scratch(call.scratch_bytes);
  const auto step = reinterpret_cast<StepFunction>(code + call.entry);
  CHECK(step(buffers.data(), call.arguments.data(), call.begin, call.end, scratch.data()) ==
        StepStatus::kOk);
  munmap(code, size);
  return true;
}

std::optional<Elements> Apply(Target target, const ElementwiseCase& test, const Elements& x,
                              const Elements& y) {
  const auto body = [&](VectorBuilder& builder, const std::vector<llvm::Value*>& buffers,
                        llvm::Value* item) {
    llvm::Type* words = builder.VectorOf(DType::kUint64);
    const auto address = [&](int buffer) {
      return builder.CreateGEP(words, buffers[buffer], item);
    };
    std::vector<llvm::Value*> operands;
    for (int i = 0; i < test.arity; ++i) {
      llvm::Value* operand = builder.CreateAlignedLoad(words, address(i), llvm::Align(8));
      if (test.constant && i == test.arity - 1)
        operand = llvm::ConstantInt::get(words, *test.constant);
      operands.push_back(FromWords(builder, operand, test.type));
    }
    llvm::Value* result = EmitElementwise(builder, test.op, test.type, test.result_type, operands);
    builder.CreateAlignedStore(ToWords(builder, result, test.result_type), address(0),
                               llvm::Align(8));
  };
  const absl::StatusOr<MachineCode> code = CompileLoop(target, test.arity, body);
  CHECK_OK(code);

  const int lanes = VectorLanes(target);
  const int64_t items = (std::ssize(x) + lanes - 1) / lanes;
  Elements first = x;
  Elements second = y;
  first.resize(items * lanes);
  if (test.arity == 2) second.resize(items * lanes);
  if (!RunStep(target, {.code = code->bytes,
                        .entry = code->entries[0],
                        .buffers = {BytesOf(first), BytesOf(second)},
                        .end = items})) {
    return std::nullopt;
  }
  first.resize(x.size());
  return first;
}

}  // namespace kiln::cpu
