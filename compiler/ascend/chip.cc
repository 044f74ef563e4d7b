#include "compiler/ascend/chip.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "tensor/ascend_abi.h"

namespace kiln::ascend {
namespace {

using Kind = schedule::Instruction::Kind;

int VectorCores(Target target) {
  switch (target) {
    case Target::kAscend910B3:
    case Target::kAscend910B4:
    case Target::kAscend910_9362:
    case Target::kAscend910_9372:
      return 40;
    case Target::kAscend950Pr_9579:
      return 56;
    case Target::kAscend950Pr_9589:
      return 64;
    case Target::kAscend950Pr_9599:
    case Target::kAscend950Dt_9591:
      return 72;
    default:
      return 48;
  }
}

// How many more tiles of 32-bit elements an op's expansion holds at its fullest.
int WorkingTiles(Op op, DType operand_type) {
  switch (op) {
    case Op::kPow:
    case Op::kSin:
    case Op::kCos:
      return 16;
    case Op::kDiv:
      return IsFloat(operand_type) ? 0 : 12;
    case Op::kFloorDiv:
    case Op::kMod:
    case Op::kFloorMod:
      return 12;
    case Op::kErfc:
      return 8;
    case Op::kExpm1:
    case Op::kLog1p:
    case Op::kTanh:
    case Op::kErf:
    case Op::kAtan:
    case Op::kSign:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kRound:
    case Op::kTrunc:
      return 4;
    case Op::kRsqrt:
    case Op::kSigmoid:
      return 1;
    default:
      return IsFloat(operand_type) ? 0 : 1;
  }
}

int WorkingBytesPerElement(const schedule::Instruction& instruction, DType operand_type) {
  const DType dtype = instruction.dtype;
  switch (instruction.kind) {
    case Kind::kCompute:
      if (instruction.op == Op::kCast && IsFloat(operand_type) && IsInteger(dtype)) return 16;
      return (ByteSize(operand_type) == 8 ? 8 : 4) * WorkingTiles(instruction.op, operand_type);
    case Kind::kReduce:
    case Kind::kAccumulate:
      return 2 * ByteSize(dtype);
    case Kind::kLoad:
      return ByteSize(dtype) == 1 ? 6 : 0;
    case Kind::kStore:
      return IsInteger(dtype) && ByteSize(dtype) < 4 ? 28 : dtype == DType::kBool ? 4 : 0;
    case Kind::kPosition:
    case Kind::kMultiplyAdd:
      return 4;
    default:
      return 0;
  }
}

// The chip has no division of uint64, and does not convert it to or from floats.
bool NeedsUnsigned64(const Graph& body, const Node& node) {
  if (node.op >= Op::kDiv && node.op <= Op::kFloorMod) return node.dtype() == DType::kUint64;
  if (node.op != Op::kCast) return false;
  const DType from = body[node.operands[0]].dtype();
  return (from == DType::kUint64 && IsFloat(node.dtype())) ||
         (IsFloat(from) && node.dtype() == DType::kUint64);
}

std::optional<std::string> LackedOp(const Node& node) {
  if (node.op == Op::kLeftShift || node.op == Op::kRightShift) return std::string(node.op_name());
  if (IsConvolution(node.op) && node.shape().size() > 4) {
    return absl::StrCat(node.op_name(), " over three spatial axes");
  }
  if (node.op != Op::kScatter) return std::nullopt;
  const std::string& reduction = node.attributes.Text("reduction");
  if (reduction != "max" && reduction != "min") return std::nullopt;
  return absl::StrCat("Scatter with the reduction ", reduction);
}

}  // namespace

schedule::Chip DescribeChip(Target target) {
  return {.cores = VectorCores(target),
          .buffer_bytes = (IsAscend950(target) ? 248 : 192) << 10,
          .alignment_bytes = 32,
          // The rest is for sizes.
          .max_buffers = kMaxDeviceArguments / 2,
          .working_bytes_per_element = WorkingBytesPerElement};
}

absl::Status CheckSupported(const Graph& body, Target target) {
  for (const Node& node : body.nodes) {
    const DType dtype = node.dtype();
    if (dtype == DType::kFloat64 || dtype == DType::kComplex64) {
      return absl::UnimplementedError(absl::StrCat(Name(target), " has no ", Name(dtype),
                                                   ", which the ", node.op_name(), " of type ",
                                                   node.type.ToString(), " needs"));
    }
    if (const std::optional<std::string> op = LackedOp(node)) {
      return absl::UnimplementedError(absl::StrCat(Name(target), " cannot compute a ", *op));
    }
    if (NeedsUnsigned64(body, node)) {
      return absl::UnimplementedError(
          absl::StrCat(Name(target), " cannot compute a ", node.op_name(), " with uint64"));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::ascend
