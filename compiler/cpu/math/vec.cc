#include "compiler/cpu/math/vec.h"

#include <cmath>
#include <cstdint>

#include "compiler/cpu/vector_builder.h"
#include "llvm/IR/MDBuilder.h"

namespace kiln::cpu {
namespace {

using Opcode = llvm::Instruction::BinaryOps;
using Predicate = llvm::CmpInst::Predicate;
using llvm::CmpInst;
using llvm::Instruction;

// The one of two operands that is not a plain number.
Vec Typed(Vec x, Vec y) { return x.value() != nullptr ? x : y; }

Vec Binary(Opcode on_floats, Opcode on_integers, Vec x, Vec y) {
  const Vec typed = Typed(x, y);
  const Opcode opcode = IsFloat(typed.dtype()) ? on_floats : on_integers;
  VectorBuilder& builder = typed.builder();
  return {builder, builder.CreateBinOp(opcode, typed.Like(x).value(), typed.Like(y).value()),
          typed.dtype()};
}

Vec Bitwise(Opcode opcode, Vec x, Vec y) { return Binary(opcode, opcode, x, y); }

Vec Compare(Predicate on_floats, Predicate on_unsigned, Vec x, Vec y) {
  const Vec typed = Typed(x, y);
  const Predicate predicate = IsFloat(typed.dtype()) ? on_floats
                              : IsSigned(typed.dtype())
                                  ? llvm::ICmpInst::getSignedPredicate(on_unsigned)
                                  : on_unsigned;
  VectorBuilder& builder = typed.builder();
  return {builder, builder.CreateCmp(predicate, typed.Like(x).value(), typed.Like(y).value()),
          DType::kBool};
}

// The type under which LLVM converts an element, which for half types is not how it is held.
llvm::Type* NumericType(VectorBuilder& builder, DType dtype) {
  return dtype == DType::kFloat16 ? builder.VectorOf(builder.getHalfTy()) : builder.VectorOf(dtype);
}

// `beats(x, y) ? x : y` is one x86 instruction, which yields `y` if either is NaN.
Vec Extremum(Vec x, Vec y, Vec (*beats)(Vec, Vec), std::string_view arm_intrinsic) {
  const Vec typed = Typed(x, y);
  x = typed.Like(x);
  y = typed.Like(y);
  if (!IsFloat(typed.dtype())) return Select(beats(x, y), x, y);
  if (typed.target() == Target::kAarch64) return Intrinsic(arm_intrinsic, {x, y});
  const auto is_number = [](Vec v) { return !std::isnan(v.AsConstant().value_or(NAN)); };
  if (is_number(y)) std::swap(x, y);
  const Vec winner = Select(beats(x, y), x, y);
  if (is_number(x)) return winner;
  if (typed.target() == Target::kAvx512) {
    // In this sense the selection becomes the mask of the instruction.
    return Select(Compare(CmpInst::FCMP_ORD, CmpInst::ICMP_EQ, x, x), winner, x);
  }
  // Cheaper than a blend: a lane of all ones is a NaN.
  return Reinterpret(Bits(winner) | Select(IsNan(x), -1, Bits(x).Like(0)), typed.dtype());
}

llvm::Value* AnyLane(Vec condition) {
  return condition.builder().CreateOrReduce(condition.value());
}

llvm::BasicBlock* NewBlockAfter(llvm::BasicBlock* block) {
  return llvm::BasicBlock::Create(block->getContext(), "", block->getParent(),
                                  block->getNextNode());
}

// Starts the current block with a phi for each of `values`, which come from `predecessor`.
VecTuple NewPhis(const VecTuple& values, llvm::BasicBlock* predecessor) {
  VecTuple phis;
  for (const Vec& value : values) {
    llvm::PHINode* phi = value.builder().CreatePHI(value.value()->getType(), 2);
    phi->addIncoming(value.value(), predecessor);
    phis.emplace_back(value.builder(), phi, value.dtype());
  }
  return phis;
}

void AddIncoming(const VecTuple& phis, const VecTuple& values, llvm::BasicBlock* predecessor) {
  for (size_t i = 0; i < phis.size(); ++i) {
    llvm::cast<llvm::PHINode>(phis[i].value())->addIncoming(values[i].value(), predecessor);
  }
}

}  // namespace

Target Vec::target() const { return builder_->target(); }

Vec Vec::Like(Vec other) const {
  if (other.value_ != nullptr) return other;
  llvm::Type* type = value_->getType();
  if (type->isFPOrFPVectorTy()) {
    return {*builder_, llvm::ConstantFP::get(type, static_cast<double>(other.number_)), dtype_};
  }
  const uint64_t bits = other.number_ < 0 ? static_cast<int64_t>(other.number_)
                                          : static_cast<uint64_t>(other.number_);
  const llvm::APInt element = llvm::APInt(64, bits).trunc(type->getScalarSizeInBits());
  return {*builder_, llvm::ConstantInt::get(type, element), dtype_};
}

Vec Vec::WithLanes(absl::Span<const float> elements) const {
  const llvm::ArrayRef<float> lanes(elements.data(), elements.size());
  return {*builder_, llvm::ConstantDataVector::get(builder_->getContext(), lanes), DType::kFloat32};
}

Vec Vec::Immediate(DType dtype, int value) const {
  return {*builder_, llvm::ConstantInt::getSigned(builder_->ElementType(dtype), value), dtype};
}

std::optional<long double> Vec::AsConstant() const {
  const auto* vector = llvm::dyn_cast<llvm::Constant>(value_);
  if (vector == nullptr) return std::nullopt;
  const llvm::Constant* element =
      value_->getType()->isVectorTy() ? vector->getSplatValue() : vector;
  if (const auto* real = llvm::dyn_cast_or_null<llvm::ConstantFP>(element)) {
    return real->getValue().convertToDouble();
  }
  if (const auto* integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(element)) {
    if (IsSigned(dtype_)) return integer->getSExtValue();
    return integer->getZExtValue();
  }
  return std::nullopt;
}

Vec operator-(Vec x) {
  if (!IsFloat(x.dtype())) return 0 - x;
  return {x.builder(), x.builder().CreateFNeg(x.value()), x.dtype()};
}

Vec operator+(Vec x, Vec y) { return Binary(Instruction::FAdd, Instruction::Add, x, y); }
Vec operator-(Vec x, Vec y) { return Binary(Instruction::FSub, Instruction::Sub, x, y); }
Vec operator*(Vec x, Vec y) { return Binary(Instruction::FMul, Instruction::Mul, x, y); }

Vec operator/(Vec x, Vec y) {
  const Vec typed = Typed(x, y);
  y = typed.Like(y);
  if (IsFloat(typed.dtype())) {
    // A power of two has an exact reciprocal, unless that is out of range.
    const long double divisor = y.AsConstant().value_or(0);
    int exponent;
    if (std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 126) {
      return typed.Like(x) * (1 / divisor);
    }
  }
  return Binary(Instruction::FDiv, IsSigned(typed.dtype()) ? Instruction::SDiv : Instruction::UDiv,
                x, y);
}

Vec operator!(Vec x) { return x ^ -1; }
Vec operator&(Vec x, Vec y) { return Bitwise(Instruction::And, x, y); }
Vec operator|(Vec x, Vec y) { return Bitwise(Instruction::Or, x, y); }
Vec operator^(Vec x, Vec y) { return Bitwise(Instruction::Xor, x, y); }
Vec operator<<(Vec x, Vec bits) { return Bitwise(Instruction::Shl, x, bits); }
Vec operator>>(Vec x, Vec bits) {
  return Bitwise(IsSigned(x.dtype()) ? Instruction::AShr : Instruction::LShr, x, bits);
}

Vec operator==(Vec x, Vec y) { return Compare(CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, x, y); }
Vec operator!=(Vec x, Vec y) { return Compare(CmpInst::FCMP_UNE, CmpInst::ICMP_NE, x, y); }
Vec operator<(Vec x, Vec y) { return Compare(CmpInst::FCMP_OLT, CmpInst::ICMP_ULT, x, y); }
Vec operator<=(Vec x, Vec y) { return Compare(CmpInst::FCMP_OLE, CmpInst::ICMP_ULE, x, y); }
Vec operator>(Vec x, Vec y) { return Compare(CmpInst::FCMP_OGT, CmpInst::ICMP_UGT, x, y); }
Vec operator>=(Vec x, Vec y) { return Compare(CmpInst::FCMP_OGE, CmpInst::ICMP_UGE, x, y); }
Vec IsNan(Vec x) { return Compare(CmpInst::FCMP_UNO, CmpInst::ICMP_NE, x, x); }

Vec Select(Vec condition, Vec if_true, Vec if_false) {
  const Vec typed = Typed(if_true, if_false);
  if_true = typed.Like(if_true);
  if_false = typed.Like(if_false);
  if (const auto known = condition.AsConstant()) return *known != 0 ? if_true : if_false;
  VectorBuilder& builder = typed.builder();
  return {builder, builder.CreateSelect(condition.value(), if_true.value(), if_false.value()),
          typed.dtype()};
}

Vec Reinterpret(Vec x, DType dtype) {
  return {x.builder(), x.builder().CreateBitCast(x.value(), x.builder().VectorOf(dtype)), dtype};
}

Vec Bits(Vec x) {
  const int bytes = ByteSize(x.dtype());
  return Reinterpret(x, bytes == 8   ? DType::kUint64
                        : bytes == 4 ? DType::kUint32
                        : bytes == 2 ? DType::kUint16
                                     : DType::kUint8);
}

Vec Convert(Vec x, DType dtype) {
  VectorBuilder& builder = x.builder();
  llvm::Value* source = builder.CreateBitCast(x.value(), NumericType(builder, x.dtype()));
  llvm::Type* type = NumericType(builder, dtype);
  const auto opcode =
      llvm::CastInst::getCastOpcode(source, IsSigned(x.dtype()), type, IsSigned(dtype));
  return Reinterpret({builder, builder.CreateCast(opcode, source, type), dtype}, dtype);
}

Vec Intrinsic(std::string_view name, std::initializer_list<Vec> arguments) {
  const Vec first = *arguments.begin();
  llvm::SmallVector<llvm::Value*> values;
  for (const Vec& argument : arguments) values.push_back(first.Like(argument).value());
  VectorBuilder& builder = first.builder();
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
  return {builder, builder.CreateIntrinsic(first.value()->getType(), id, values), first.dtype()};
}

Vec Abs(Vec x) {
  if (!IsFloat(x.dtype())) return IsSigned(x.dtype()) ? Select(x < 0, -x, x) : x;
  if (const auto known = x.AsConstant()) return x.Like(std::abs(*known));
  return Intrinsic("llvm.fabs", {x});
}

Vec Sqrt(Vec x) { return Intrinsic("llvm.sqrt", {x}); }

Vec CopySign(Vec magnitude, Vec sign) {
  return Intrinsic("llvm.copysign", {sign.Like(magnitude), sign});
}

Vec MulAdd(Vec x, Vec y, Vec z) {
  const Vec typed = Typed(x, y);
  if (!HasFusedMulAdd(typed.target())) return x * y + z;
  return Intrinsic("llvm.fma", {typed.Like(x), y, z});
}

Vec Maximum(Vec x, Vec y) { return Extremum(x, y, operator>, "llvm.maximum"); }
Vec Minimum(Vec x, Vec y) { return Extremum(x, y, operator<, "llvm.minimum"); }
Vec Clamp(Vec x, double lowest, double highest) { return Minimum(Maximum(x, lowest), highest); }

VecTuple RepeatWhile(const VecTuple& state, absl::FunctionRef<VecTuple(const VecTuple&)> step,
                     absl::FunctionRef<Vec(const VecTuple&)> unfinished) {
  VectorBuilder& builder = state.front().builder();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* loop = NewBlockAfter(before);
  llvm::BasicBlock* after = NewBlockAfter(loop);
  builder.CreateBr(loop);
  builder.SetInsertPoint(loop);
  const VecTuple current = NewPhis(state, before);
  VecTuple next = step(current);
  builder.CreateCondBr(AnyLane(unfinished(next)), loop, after);
  AddIncoming(current, next, builder.GetInsertBlock());
  builder.SetInsertPoint(after);
  return next;
}

VecTuple SelectRarely(Vec condition, absl::FunctionRef<VecTuple()> rare, const VecTuple& usual) {
  VectorBuilder& builder = condition.builder();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* detour = NewBlockAfter(before);
  llvm::BasicBlock* after = NewBlockAfter(detour);
  builder.CreateCondBr(AnyLane(condition), detour, after,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(detour);
  VecTuple mixed = rare();
  for (size_t i = 0; i < mixed.size(); ++i) mixed[i] = Select(condition, mixed[i], usual[i]);
  builder.CreateBr(after);
  llvm::BasicBlock* detour_end = builder.GetInsertBlock();
  builder.SetInsertPoint(after);
  VecTuple result = NewPhis(usual, before);
  AddIncoming(result, mixed, detour_end);
  return result;
}

}  // namespace kiln::cpu
