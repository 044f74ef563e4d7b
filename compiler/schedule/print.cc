#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/op_table.h"
#include "compiler/schedule/schedule.h"

namespace kiln::schedule {
namespace {

using Kind = Instruction::Kind;

std::string Text(const Index& index) {
  std::vector<std::string> terms;
  for (int loop = 0; loop < index.strides.size(); ++loop) {
    const Dim& stride = index.strides[loop];
    if (stride == 0) continue;
    const bool is_atom = stride.is_constant() || stride.AsSymbol();
    terms.push_back(stride == 1 ? absl::StrCat("i", loop)
                    : is_atom   ? absl::StrCat(stride, "*i", loop)
                                : absl::StrCat("(", stride, ")*i", loop));
  }
  if (index.offset != 0 || terms.empty()) terms.push_back(index.offset.ToString());
  return absl::StrJoin(terms, " + ");
}

std::string Place(int buffer, const Index& index) {
  return absl::StrCat(buffer == kScratch ? "scratch" : absl::StrCat("b", buffer), "[", Text(index),
                      "]");
}

std::string Text(const Instruction& instruction, int number) {
  const std::string place = Place(instruction.buffer, instruction.index);
  const std::string operands = absl::StrCat("%", absl::StrJoin(instruction.operands, ", %"));
  const auto call = [&] {
    return absl::StrCat(Definition(instruction.op).name, "(", operands, ")");
  };
  const std::string result = absl::StrCat("%", number, ": ", Name(instruction.dtype), " = ");
  switch (instruction.kind) {
    case Kind::kConstant:
      return absl::StrFormat("%sbits %#x", result, instruction.bits);
    case Kind::kPosition:
      return result + Text(instruction.index);
    case Kind::kLoad:
      return result + place;
    case Kind::kGather:
      return absl::StrCat(result, place, " at ", operands, " of ", instruction.bound);
    case Kind::kCompute:
    case Kind::kReduce:
      return result + call();
    case Kind::kMultiplyAdd:
      return absl::StrCat(result, "MultiplyAdd(", operands, ")");
    case Kind::kStore:
      return absl::StrCat(place, " = ", operands, instruction.may_stream ? ", streaming" : "");
    case Kind::kAccumulate:
      return absl::StrCat(place, " of this item = ", call());
  }
  return "";
}

std::string Role(const LoopNest& nest, int loop) {
  const auto direction = [](bool in_row) { return in_row ? ", along the row" : ", across rows"; };
  if (const int side = loop - nest.first_tile_loop(); nest.tile && side >= 0) {
    return absl::StrCat(direction(nest.tile->in_row[side]), ", in a tile of ",
                        nest.tile->size[side]);
  }
  return absl::StrCat(direction(loop >= nest.first_inner_loop()),
                      loop == nest.vector_loop()              ? ", in vectors"
                      : loop == nest.vector_loop(Level::kRow) ? ", in a batch"
                                                              : "");
}

void Append(std::string& text, const LoopNest& nest) {
  absl::StrAppend(&text, "loop nest of ", nest.Items(), " work items\n");
  for (int i = 0; i < nest.loops.size(); ++i) {
    const Loop& loop = nest.loops[i];
    absl::StrAppend(&text, "  i", i, " < ", loop.extent,
                    loop.tile_counter < 0
                        ? ""
                        : absl::StrCat(", as tile i", loop.tile_counter, " of ", loop.total),
                    Role(nest, i), "\n");
  }
  for (const auto& [source, copy] : nest.transpositions) {
    absl::StrAppend(&text, "  transpose ", Place(source.buffer, source.index), " to ",
                    Place(copy.buffer, copy.index), "\n");
  }
  for (const Block& block : nest.blocks) {
    if (block.begin == block.end) continue;
    absl::StrAppend(&text, block.level == Level::kNest ? "  once:\n"
                           : block.level == Level::kRow
                               ? "  each row:\n"
                               : absl::StrCat("  each element, unrolled ", block.unroll, ":\n"));
    for (const Instruction& load : block.prefetches) {
      absl::StrAppend(&text, "    prefetch ", Place(load.buffer, load.index), "\n");
    }
    for (int i = block.begin; i < block.end; ++i) {
      absl::StrAppend(&text, "    ", Text(nest.instructions[i], i), "\n");
    }
  }
}

void Append(std::string& text, const LibraryCall& call) {
  absl::StrAppend(
      &text, "library call ", Definition(call.op).name, call.epilogue.has_bias ? ", bias" : "",
      call.epilogue.has_residual ? ", residual" : "", call.epilogue.relu ? ", ReLU" : "", "\n");
  const auto add = [&](const char* role, const StridedView& view) {
    absl::StrAppend(&text, role, view.type.ToString(), " at ", Place(view.buffer, view.index),
                    "\n");
  };
  for (const StridedView& operand : call.operands) add("  from ", operand);
  add("  to ", call.result);
}

}  // namespace

std::string ToText(const Schedule& schedule) {
  std::string text;
  for (const Step& step : schedule.steps) {
    std::visit([&](const auto& kind) { Append(text, kind); }, step);
  }
  return text;
}

}  // namespace kiln::schedule
