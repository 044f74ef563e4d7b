// From LLVM IR to the interpreter's instructions. An aggregate is a list of registers, so building
// a view's descriptor and passing it through memory, which is most of the IR, costs nothing at run
// time.

#include <cmath>
#include <string>
#include <utility>

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/SourceMgr.h"
#include "tests/ascend_sim/core/failure.h"
#include "tests/ascend_sim/core/function.h"

namespace kiln::ascend_sim {
namespace {

using enum Opcode;
using Ir = llvm::Instruction;
using Registers = std::vector<Register>;
using RealFunction = double (*)(double, double);

constexpr int kMaxCallDepth = 16;

template <typename Printable>
[[noreturn]] void Unknown(const Printable& what) {
  std::string text;
  llvm::raw_string_ostream(text) << what;
  Trap("cannot interpret ", text);
}

Type TypeOf(const llvm::Type* type) {
  if (type->isHalfTy()) return Type::kHalf;
  if (type->isBFloatTy()) return Type::kBfloat;
  if (type->isFloatTy()) return Type::kFloat;
  if (type->isDoubleTy()) return Type::kDouble;
  if (type->isPointerTy()) return Type::kUint64;
  for (const int bits : {1, 8, 16, 32, 64}) {
    if (type->isIntegerTy(bits)) return Unsigned(bits);
  }
  Unknown(*type);
}

Space SpaceOf(const llvm::Type* pointer) {
  const auto space = static_cast<Space>(pointer->getPointerAddressSpace());
  if (space != Space::kStack && space != Space::kGlobal && space != Space::kOnChip)
    Unknown(*pointer);
  return space;
}

int RegisterCount(const llvm::Type* type) {
  if (type->isArrayTy()) {
    return type->getArrayNumElements() * RegisterCount(type->getArrayElementType());
  }
  int count = !type->isStructTy();
  for (const llvm::Type* field : type->subtypes()) count += RegisterCount(field);
  return count;
}

// Where a member's registers start among its aggregate's.
int MemberStart(llvm::Type* type, llvm::ArrayRef<unsigned> path) {
  int start = 0;
  for (const unsigned index : path) {
    for (unsigned i = 0; i < index; ++i) {
      start += RegisterCount(llvm::ExtractValueInst::getIndexedType(type, i));
    }
    type = llvm::ExtractValueInst::getIndexedType(type, index);
  }
  return start;
}

int Outcomes(llvm::CmpInst::Predicate predicate) {
  using Compare = llvm::CmpInst;
  if (Compare::isFPPredicate(predicate)) {
    return (predicate & Compare::FCMP_OLT ? kLess : 0) |
           (predicate & Compare::FCMP_OEQ ? kEqual : 0) |
           (predicate & Compare::FCMP_OGT ? kGreater : 0) |
           (predicate & Compare::FCMP_UNO ? kUnordered : 0);
  }
  const auto holds = [=](int a, int b) {
    return llvm::ICmpInst::compare(llvm::APInt(8, a), llvm::APInt(8, b), predicate);
  };
  return holds(0, 1) * kLess | holds(0, 0) * kEqual | holds(1, 0) * kGreater;
}

// By the name of an instruction, or of an intrinsic less its prefix and types.
RealFunction FindRealFunction(std::string_view name) {
  static constexpr std::pair<std::string_view, RealFunction> kFunctions[] = {
      {"fadd", [](double a, double b) { return a + b; }},
      {"fsub", [](double a, double b) { return a - b; }},
      {"fmul", [](double a, double b) { return a * b; }},
      {"fdiv", [](double a, double b) { return a / b; }},
      {"frem", [](double a, double b) { return std::fmod(a, b); }},
      {"fneg", [](double a, double) { return -a; }},
      {"fpext", [](double a, double) { return a; }},
      {"fptrunc", [](double a, double) { return a; }},
      {"fabs", [](double a, double) { return std::abs(a); }},
      {"sqrt", [](double a, double) { return std::sqrt(a); }},
      {"maxnum", [](double a, double b) { return std::fmax(a, b); }},
      {"minnum", [](double a, double b) { return std::fmin(a, b); }},
      {"maximum", [](double a, double b) { return a > b || a != a ? a : b; }},
      {"minimum", [](double a, double b) { return a < b || a != a ? a : b; }},
  };
  for (const auto& [known, function] : kFunctions) {
    if (name == known) return function;
  }
  return nullptr;
}

// By the name of an instruction or of a vendor's intrinsic, those that are one of the
// interpreter's.
const Opcode* FindOpcode(std::string_view name) {
  static constexpr std::pair<std::string_view, Opcode> kOpcodes[] = {
      {"add", kAdd},
      {"sub", kSubtract},
      {"mul", kMultiply},
      {"sdiv", kDivideSigned},
      {"udiv", kDivideUnsigned},
      {"srem", kRemainderSigned},
      {"urem", kRemainderUnsigned},
      {"shl", kShiftLeft},
      {"ashr", kShiftRightSigned},
      {"lshr", kShiftRightUnsigned},
      {"and", kAnd},
      {"or", kOr},
      {"xor", kXor},
      {"sext", kSignExtend},
      {"trunc", kMove},
      {"sitofp", kSignedToReal},
      {"uitofp", kUnsignedToReal},
      {"fptosi", kRealToInteger},
      {"fptoui", kRealToInteger},
      {"unreachable", kUnreachable},
      {"hivm.TRAP", kUnreachable},
      {"hivm.GET.BLOCK.IDX", kBlockIndex},
      {"hivm.GET.BLOCK.NUM", kBlockCount},
      {"hivm.GET.CTRL", kGetControl},
      {"hivm.SET.CTRL", kSetControl},
      {"hivm.SET.FLAG.IMM", kSetFlag},
      {"hivm.SET.FLAG.REG", kSetFlag},
      {"hivm.WAIT.FLAG.IMM", kWaitFlag},
      {"hivm.WAIT.FLAG.REG", kWaitFlag},
  };
  for (const auto& [known, opcode] : kOpcodes) {
    if (name == known) return &opcode;
  }
  return nullptr;
}

// Appends one inlined copy of an LLVM function to `out`.
class Inliner {
 public:
  Inliner(const llvm::Function& source, Function& out, int depth)
      : source_(source), layout_(source.getDataLayout()), out_(out), depth_(depth) {}

  // Gives the registers of the result.
  Registers Run(const std::vector<Registers>& arguments) {
    if (depth_ > kMaxCallDepth) Unknown(source_.getName());
    for (const llvm::Argument& argument : source_.args()) {
      values_[&argument] = arguments[argument.getArgNo()];
    }
    if (!source_.getReturnType()->isVoidTy()) result_ = NewRegisters(source_.getReturnType());
    // In this order every value but a phi's operand is defined before it is used.
    llvm::DenseMap<const llvm::BasicBlock*, int> starts;
    for (const llvm::BasicBlock* block :
         llvm::ReversePostOrderTraversal<const llvm::Function*>(&source_)) {
      starts[block] = out_.code.size();
      for (const Ir& instruction : *block) Add(instruction);
    }
    starts[nullptr] = out_.code.size();
    for (const auto& [position, target] : jumps_) out_.code[position].c = starts[target];
    return result_;
  }

 private:
  Register Constant(uint64_t bits) {
    out_.registers.push_back(bits);
    return out_.registers.size() - 1;
  }

  Registers NewRegisters(const llvm::Type* type) {
    Registers registers(RegisterCount(type));
    for (Register& each : registers) each = Constant(0);
    return registers;
  }

  Register Emit(Instruction instruction) {
    instruction.result = Constant(0);
    out_.code.push_back(instruction);
    return instruction.result;
  }

  void Assign(const Registers& to, const Registers& from) {
    for (size_t i = 0; i < to.size(); ++i) {
      out_.code.push_back({.opcode = kMove, .result = to[i], .a = from[i]});
    }
  }

  Registers Get(const llvm::Value* value) {
    if (const auto found = values_.find(value); found != values_.end()) return found->second;
    if (llvm::isa<llvm::PHINode>(value)) return values_[value] = NewRegisters(value->getType());
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    if (constant == nullptr) Unknown(*value);
    if (llvm::isa<llvm::UndefValue>(value) || constant->isNullValue()) {
      return Registers(RegisterCount(value->getType()), Constant(0));
    }
    if (value->getType()->isAggregateType()) {
      Registers all;
      for (unsigned i = 0; const llvm::Constant* member = constant->getAggregateElement(i); ++i) {
        for (const Register each : Get(member)) all.push_back(each);
      }
      return all;
    }
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      return {Constant(integer->getZExtValue())};
    }
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) {
      return {Constant(real->getValueAPF().bitcastToAPInt().getZExtValue())};
    }
    if (!llvm::isa<llvm::ConstantExpr>(value)) Unknown(*value);
    return Compute(*llvm::cast<llvm::Operator>(value));
  }

  Register Scalar(const llvm::User& user, unsigned operand) {
    return Get(user.getOperand(operand))[0];
  }

  Register Address(const llvm::GEPOperator& pointer) {
    Register address = Scalar(pointer, 0);
    for (auto step = gep_type_begin(pointer); step != gep_type_end(pointer); ++step) {
      if (step.isStruct()) Unknown(pointer);
      const Register index = Emit({.opcode = kSignExtend,
                                   .source = TypeOf(step.getOperand()->getType()),
                                   .a = Get(step.getOperand())[0]});
      const Register stride = Constant(step.getSequentialElementStride(layout_));
      address = Emit({.opcode = kAdd,
                      .a = address,
                      .b = Emit({.opcode = kMultiply, .a = index, .b = stride})});
    }
    return address;
  }

  // Something with up to three scalar operands that is in one of the tables.
  Register Simple(std::string_view name, const llvm::User& user, unsigned operands) {
    Instruction instruction = {kReal};
    if (!user.getType()->isVoidTy()) instruction.type = TypeOf(user.getType());
    if (operands > 0) instruction.source = TypeOf(user.getOperand(0)->getType());
    if (operands > 0) instruction.a = Scalar(user, 0);
    if (operands > 1) instruction.b = Scalar(user, 1);
    if (operands > 2) instruction.c = Scalar(user, 2);
    if (const Opcode* opcode = FindOpcode(name)) {
      instruction.opcode = *opcode;
    } else if (const RealFunction function = FindRealFunction(name)) {
      instruction.c = out_.real_functions.size();
      out_.real_functions.push_back(function);
    } else {
      Unknown(user);
    }
    return Emit(instruction);
  }

  // An instruction or a constant expression without side effects.
  Registers Compute(const llvm::Operator& value) {
    switch (value.getOpcode()) {
      case Ir::ZExt:
      case Ir::BitCast:
      case Ir::IntToPtr:
      case Ir::Freeze:
        return Get(value.getOperand(0));
      case Ir::PtrToInt:
        return {Simple("trunc", value, 1)};
      case Ir::GetElementPtr:
        return {Address(llvm::cast<llvm::GEPOperator>(value))};
      case Ir::ICmp:
      case Ir::FCmp: {
        const auto& compare = llvm::cast<llvm::CmpInst>(value);
        return {Emit({.opcode = compare.isFPPredicate() ? kCompareReal
                                : compare.isSigned()    ? kCompareSigned
                                                        : kCompareUnsigned,
                      .source = TypeOf(value.getOperand(0)->getType()),
                      .a = Scalar(value, 0),
                      .b = Scalar(value, 1),
                      .c = Outcomes(compare.getPredicate())})};
      }
      case Ir::Select: {
        Registers chosen = Get(value.getOperand(1));
        const Registers other = Get(value.getOperand(2));
        for (size_t i = 0; i < chosen.size(); ++i) {
          chosen[i] =
              Emit({.opcode = kSelect, .a = Scalar(value, 0), .b = chosen[i], .c = other[i]});
        }
        return chosen;
      }
      case Ir::InsertValue: {
        Registers all = Get(value.getOperand(0));
        const auto path = llvm::cast<llvm::InsertValueInst>(value).getIndices();
        llvm::copy(Get(value.getOperand(1)), all.begin() + MemberStart(value.getType(), path));
        return all;
      }
      case Ir::ExtractValue: {
        const Registers all = Get(value.getOperand(0));
        const auto path = llvm::cast<llvm::ExtractValueInst>(value).getIndices();
        const auto start = all.begin() + MemberStart(value.getOperand(0)->getType(), path);
        return Registers(start, start + RegisterCount(value.getType()));
      }
      default:
        return {Simple(Ir::getOpcodeName(value.getOpcode()), value, value.getNumOperands())};
    }
  }

  // An access that bypasses the scalar unit's cache. Its width in bits starts `suffix`, and its
  // arguments are a store's value, an address and an offset.
  Register Uncached(Opcode opcode, llvm::StringRef suffix, const llvm::CallInst& call) {
    unsigned bits = 0;
    if (suffix.consumeInteger(10, bits) || (!suffix.empty() && suffix != ".GM")) Unknown(call);
    const unsigned address = opcode == kStore;
    return Emit(
        {.opcode = opcode,
         .type = TypeOf(llvm::IntegerType::get(call.getContext(), bits)),
         .a = Emit({.opcode = kAdd, .a = Scalar(call, address), .b = Scalar(call, address + 1)}),
         .b = Scalar(call, 0),
         .c = static_cast<int32_t>(Space::kGlobal)});
  }

  Register Intrinsic(llvm::StringRef name, const llvm::CallInst& call) {
    // Cores run one at a time, in program order and without caches: nothing to wait for or flush.
    if (name == "hivm.BARRIER" || name == "hivm.SET.FFTS.BASE.ADDR" ||
        name.starts_with("hivm.DCCI"))
      return 0;
    if (name == "hivm.SBITSET0" || name == "hivm.SBITSET1") {
      const Register bit = Emit({.opcode = kShiftLeft, .a = Constant(1), .b = Scalar(call, 1)});
      const Register set = Emit({.opcode = kOr, .a = Scalar(call, 0), .b = bit});
      return name.ends_with("1") ? set : Emit({.opcode = kXor, .a = set, .b = bit});
    }
    if (name.consume_front("hivm.LD.DEV.u")) return Uncached(kLoad, name, call);
    if (name.consume_front("hivm.ST.DEV.u")) return Uncached(kStore, name, call);
    if (!name.starts_with("hivm.")) name = name.split('.').first;
    if (name == "smax" || name == "smin" || name == "umax" || name == "umin" || name == "abs") {
      const Type type = TypeOf(call.getType());
      const Register a = Scalar(call, 0);
      const Register b =
          name == "abs" ? Emit({kSubtract, type, type, 0, Constant(0), a}) : Scalar(call, 1);
      const Register first = Emit({name[0] == 'u' ? kCompareUnsigned : kCompareSigned, type, type,
                                   0, a, b, name.ends_with("min") ? kLess : kGreater});
      return Emit({.opcode = kSelect, .a = first, .b = a, .c = b});
    }
    return Simple(name, call, call.arg_size());
  }

  void CallLibrary(llvm::StringRef name, const llvm::CallInst& call) {
    Function::LibraryCall added = {name.str(), FindRoutine(name, call.arg_size())};
    for (const llvm::Value* argument : call.args()) {
      if (!argument->getType()->isPointerTy()) {
        added.arguments.push_back({Space::kValue, Get(argument)});
        continue;
      }
      const llvm::Value* view = descriptors_.lookup(argument);
      if (view == nullptr) Unknown(call);
      // Two pointers, of which the second counts, an offset, and up to three sizes and strides.
      const Registers fields = Get(view);
      if (fields.size() < 3 || fields.size() > 9) Unknown(call);
      added.arguments.push_back({SpaceOf(view->getType()->getStructElementType(1)),
                                 Registers(fields.begin() + 1, fields.end())});
    }
    Emit({.opcode = kCall, .c = static_cast<int32_t>(out_.calls.size())});
    out_.calls.push_back(std::move(added));
  }

  Registers AddCall(const llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr) Unknown(call);
    llvm::StringRef name = callee->getName();
    if (!callee->isDeclaration()) {
      std::vector<Registers> arguments;
      for (const llvm::Value* argument : call.args()) arguments.push_back(Get(argument));
      return Inliner(*callee, out_, depth_ + 1).Run(arguments);
    }
    if (name.consume_front("llvm.")) return {Intrinsic(name, call)};
    if (!name.consume_front("_mlir_ciface_")) Unknown(call);
    CallLibrary(name, call);
    return {};
  }

  Register Allocate(const llvm::AllocaInst& allocation) {
    const auto bytes = allocation.getAllocationSize(layout_);
    if (!bytes) Unknown(allocation);
    const int64_t address = out_.stack_bytes;
    out_.stack_bytes += llvm::alignTo(bytes->getFixedValue(), 8);
    return Constant(address);
  }

  void AddStore(const llvm::StoreInst& store) {
    const llvm::Value* value = store.getValueOperand();
    if (value->getType()->isStructTy()) {
      descriptors_[store.getPointerOperand()] = value;
      return;
    }
    Emit({.opcode = kStore,
          .type = TypeOf(value->getType()),
          .a = Scalar(store, 1),
          .b = Scalar(store, 0),
          .c = static_cast<int32_t>(SpaceOf(store.getPointerOperandType()))});
  }

  // A null target is the end of the function.
  void Jump(const llvm::BasicBlock* from, const llvm::BasicBlock* target) {
    if (target != nullptr) {
      // Phis change all at once, so their new values go through copies.
      Registers phis, copies;
      for (const llvm::PHINode& phi : target->phis()) {
        llvm::append_range(phis, Get(&phi));
        for (const Register value : Get(phi.getIncomingValueForBlock(from))) {
          copies.push_back(Emit({.opcode = kMove, .a = value}));
        }
      }
      Assign(phis, copies);
    }
    jumps_.emplace_back(out_.code.size(), target);
    Emit({kJump});
  }

  void AddBranch(const llvm::BranchInst& branch) {
    if (branch.isUnconditional()) return Jump(branch.getParent(), branch.getSuccessor(0));
    Emit({.opcode = kJumpUnless, .a = Get(branch.getCondition())[0]});
    const size_t test = out_.code.size() - 1;
    Jump(branch.getParent(), branch.getSuccessor(0));
    out_.code[test].c = out_.code.size();
    Jump(branch.getParent(), branch.getSuccessor(1));
  }

  void Add(const Ir& instruction) {
    Registers result;
    switch (instruction.getOpcode()) {
      case Ir::PHI:
        return;
      case Ir::Br:
        return AddBranch(llvm::cast<llvm::BranchInst>(instruction));
      case Ir::Ret:
        if (!result_.empty()) Assign(result_, Get(instruction.getOperand(0)));
        return Jump(instruction.getParent(), nullptr);
      case Ir::Store:
        return AddStore(llvm::cast<llvm::StoreInst>(instruction));
      case Ir::Load:
        result = {Emit({.opcode = kLoad,
                        .type = TypeOf(instruction.getType()),
                        .a = Scalar(instruction, 0),
                        .c = static_cast<int32_t>(SpaceOf(instruction.getOperand(0)->getType()))})};
        break;
      case Ir::Alloca:
        result = {Allocate(llvm::cast<llvm::AllocaInst>(instruction))};
        break;
      case Ir::Call:
        result = AddCall(llvm::cast<llvm::CallInst>(instruction));
        break;
      default:
        result = Compute(llvm::cast<llvm::Operator>(instruction));
    }
    values_[&instruction] = std::move(result);
  }

  const llvm::Function& source_;
  const llvm::DataLayout& layout_;
  Function& out_;
  const int depth_;
  Registers result_;
  llvm::DenseMap<const llvm::Value*, Registers> values_;
  // What was last stored in each place that holds a view's descriptor.
  llvm::DenseMap<const llvm::Value*, const llvm::Value*> descriptors_;
  std::vector<std::pair<size_t, const llvm::BasicBlock*>> jumps_;
};

Function TranslateKernel(const llvm::Function& kernel) {
  // Register 0 is what unused operands name.
  Function function = {.registers = std::vector<uint64_t>(1 + kernel.arg_size())};
  std::vector<Registers> arguments;
  for (const llvm::Argument& argument : kernel.args()) {
    const Register destination = 1 + argument.getArgNo();
    function.parameters.push_back({destination, TypeOf(argument.getType())});
    arguments.push_back({destination});
  }
  Inliner(kernel, function, 0).Run(arguments);
  function.code.push_back({kReturn});
  return function;
}

}  // namespace

std::map<std::string, Function> Translate(std::string_view llvm_ir) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  // The parser needs a terminating zero.
  const std::string text(llvm_ir);
  const auto module = llvm::parseAssemblyString(text, error, context);
  if (!module) Trap("line ", error.getLineNo(), ": ", error.getMessage().str());
  std::map<std::string, Function> kernels;
  for (const llvm::Function& function : *module) {
    if (function.isDeclaration() || function.hasLocalLinkage()) continue;
    kernels[function.getName().str()] = TranslateKernel(function);
  }
  return kernels;
}

}  // namespace kiln::ascend_sim
