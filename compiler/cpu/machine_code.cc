#include "compiler/cpu/machine_code.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "compiler/cpu/object_linker.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln::cpu {
namespace {

// The passes that explicit vector code needs, out of the 150 or so that LLVM would run. The rest
// serve other languages, or look for what the emitter has already done.
constexpr std::string_view kNeededPasses[] = {
    // Lowering.
    "Remove unreachable blocks from the CFG",
    "Scalarize Masked Memory Intrinsics",
    "Expand reduction intrinsics",
    "X86 DAG->DAG Instruction Selection",
    "AArch64 Instruction Selection",
    "Finalize ISel and expand pseudo-instructions",
    "Local Stack Slot Allocation",
    "X86 EFLAGS copy lowering",
    // Optimisation.
    "Remove dead machine instructions",
    "Early Machine Loop Invariant Code Motion",
    "Machine Common Subexpression Elimination",
    "Branch Probability Basic Block Placement",
    // Register allocation.
    "Process Implicit Definitions",
    "Remove unreachable machine basic blocks",
    "Live Variable Analysis",
    "Eliminate PHI nodes for register allocation",
    "Two-Address instruction pass",
    "Register Coalescer",
    "Greedy Register Allocator",
    "Virtual Register Rewriter",
    // Emission.
    "Prologue/Epilogue Insertion & Frame Finalization",
    "Post-RA pseudo instruction expansion pass",
    "X86 pseudo instruction expansion pass",
    "AArch64 pseudo instruction expansion pass",
    "X86 vzeroupper inserter",
    "Compressing EVEX instrs when possible",
    "Workaround A53 erratum 835769 pass",
    "Branch relaxation pass",
    "X86 Assembly Printer",
    "AArch64 Assembly Printer",
    "Free MachineFunction",
};

// Drops every other pass as the target adds it. Analyses come back on demand.
class LeanPassManager : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    const std::string_view name = pass->getPassName();
    if (pass->getAsImmutablePass() != nullptr ||
        std::ranges::find(kNeededPasses, name) != std::end(kNeededPasses)) {
      PassManager::add(pass);
    } else {
      delete pass;
    }
  }
};

const char* CpuName(Target target) {
  switch (target) {
    case Target::kX86_64:
      return "x86-64";
    case Target::kAvx2:
      return "x86-64-v3";
    case Target::kAvx512:
      return "x86-64-v4";
    case Target::kAarch64:
      return "generic";
    default:
      LOG(FATAL) << Name(target) << " is not a CPU";
  }
}

std::unique_ptr<llvm::TargetMachine> NewTargetMachine(Target target) {
  const bool arm = target == Target::kAarch64;
  if (arm) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  } else {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  }
  const llvm::Triple triple(arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu");
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  CHECK(backend != nullptr) << error;
  llvm::TargetOptions options;
  // It selects each block's scalar tail, the counters and branches, and hands the vector code above
  // to SelectionDAG. On x86 that saves a seventh of the time; on AArch64, nothing.
  options.EnableFastISel = !arm;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, CpuName(target), /*Features=*/"", options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      llvm::CodeGenOptLevel::Less));
}

// Other constants become immediates or idioms, as those of shifts, divisions and masks do.
bool BelongsInTable(const llvm::Constant& constant, const llvm::Instruction& user) {
  const llvm::Type& type = *constant.getType();
  if (!type.isVectorTy() || constant.isNullValue() || llvm::isa<llvm::UndefValue>(constant)) {
    return false;
  }
  if (type.isFPOrFPVectorTy()) return true;
  const bool is_plain_operand = user.isBitwiseLogicOp() ||
                                user.getOpcode() == llvm::Instruction::Add ||
                                llvm::isa<llvm::SelectInst, llvm::ICmpInst>(user);
  return is_plain_operand && type.getScalarSizeInBits() == 32 && !constant.isAllOnesValue();
}

// Instruction selection takes a vector constant apart lane by lane, and again in each block that
// uses it. A load from a table costs it next to nothing, and is what the constant would become.
void LoadConstantsFromTables(llvm::Function& function) {
  llvm::DenseMap<llvm::Constant*, llvm::Value*> loads;
  llvm::IRBuilder<> entry(&function.getEntryBlock(), function.getEntryBlock().begin());
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    for (llvm::Use& operand : instruction.operands()) {
      auto* constant = llvm::dyn_cast<llvm::Constant>(operand.get());
      if (constant == nullptr || !BelongsInTable(*constant, instruction)) continue;
      llvm::Value*& load = loads[constant];
      if (load == nullptr) {
        auto* table = new llvm::GlobalVariable(
            *function.getParent(), constant->getType(),
            /*isConstant=*/true, llvm::GlobalValue::PrivateLinkage, constant, "lanes");
        const llvm::Align alignment(
            std::min<uint64_t>(constant->getType()->getPrimitiveSizeInBits() / 8, 64));
        table->setAlignment(alignment);
        load = entry.CreateAlignedLoad(constant->getType(), table, alignment);
      }
      operand.set(load);
    }
  }
}

// A target machine and its passes. Setting them up costs more than a compile, so they are reused.
class Pipeline {
 public:
  Pipeline(Target target, llvm::CodeGenFileType format)
      : target_(target), machine_(NewTargetMachine(target)) {
    CHECK(!machine_->addPassesToEmitFile(passes_, stream_, /*DwoOut=*/nullptr, format));
  }

  const llvm::TargetMachine& machine() const { return *machine_; }

  // The result lasts until the next run.
  std::string_view Run(llvm::Module& module) {
    for (llvm::Function& function : module) {
      if (function.isDeclaration()) continue;
      // With only 16 registers, tables crowd out the values of a loop.
      if (target_ == Target::kAvx512) LoadConstantsFromTables(function);
      function.setDoesNotThrow();
      function.setDSOLocal(true);
      function.addFnAttr("no-jump-tables", "true");
      // A large frame touches each of its pages, so that it cannot step over the stack's guard.
      function.addFnAttr("probe-stack", "inline-asm");
    }
    output_.clear();
    passes_.run(module);
    return output_.str();
  }

 private:
  Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallString<0> output_;
  llvm::raw_svector_ostream stream_{output_};
  LeanPassManager passes_;
};

Pipeline& ObjectPipeline(Target target) {
  static auto& pipelines = *new std::map<Target, Pipeline>;
  return pipelines.try_emplace(target, target, llvm::CodeGenFileType::ObjectFile).first->second;
}

}  // namespace

std::unique_ptr<llvm::Module> NewModule(llvm::LLVMContext& context, Target target) {
  const llvm::TargetMachine& machine = ObjectPipeline(target).machine();
  auto module = std::make_unique<llvm::Module>("kernel", context);
  module->setTargetTriple(machine.getTargetTriple());
  module->setDataLayout(machine.createDataLayout());
  return module;
}

absl::StatusOr<MachineCode> GenerateMachineCode(llvm::Module& module, Target target) {
  std::vector<std::string> entry_names;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    // Only a named, visible function has a symbol to find it by.
    if (!function.hasName()) function.setName("step");
    function.setLinkage(llvm::Function::ExternalLinkage);
    entry_names.push_back(function.getName().str());
  }
  return LinkObject(ObjectPipeline(target).Run(module), entry_names);
}

absl::StatusOr<std::string> GenerateAssembly(llvm::Module& module, Target target) {
  Pipeline pipeline(target, llvm::CodeGenFileType::AssemblyFile);
  return std::string(pipeline.Run(module));
}

}  // namespace kiln::cpu
