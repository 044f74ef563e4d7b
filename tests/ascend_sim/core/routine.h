#ifndef KILN_TESTS_ASCEND_SIM_CORE_ROUTINE_H_
#define KILN_TESTS_ASCEND_SIM_CORE_ROUTINE_H_

#include <span>
#include <string_view>
#include <vector>

#include "tests/ascend_sim/core/arithmetic.h"
#include "tests/ascend_sim/core/core.h"

// The device library that the vendor's compiler calls. What each routine means, what it needs, and
// when it falls back to scalar code follow bishengir/lib/Template in Huawei's AscendNPU-IR.
namespace kiln::ascend_sim {

// What a routine's name says beyond its family and its types.
struct Variant {
  Operation operation = Operation::kNone;
  // Counted in Operand's three axes.
  int axis = 2;
  // The family's function says what this chooses.
  int option = 0;
};

struct Call : Variant {
  Core& core;
  std::span<const Operand> operands;

  const Operand& operator[](int i) const { return operands[i]; }
};

struct Routine {
  struct Parameter {
    Type type;
    // Memory that the routine may overwrite with anything.
    bool scratch;
  };

  void (*function)(const Call&);
  Variant variant;
  std::vector<Parameter> parameters;

  // The operands have the parameters' types.
  void Run(Core& core, std::span<const Operand> operands) const;
};

// Takes a name such as "vadd_2d_float". Fails if it is unknown, or takes other arguments.
Routine FindRoutine(std::string_view name, int arguments);

// The families, with their operands less the scratch.

// transfers.cc
void Load(const Call& call);   // global, on-chip, pad mode, pad value, left padding
void Store(const Call& call);  // on-chip, global, atomic kind
void Move(const Call& call);   // source, result; option: by scalar code

// elementwise.cc
void Elementwise(const Call& call);       // one or two sources, result
void Compare(const Call& call);           // two sources, mask; option: the Outcomes that set a bit
void Select(const Call& call);            // mask, two sources, result
void MultiplyExtended(const Call& call);  // two sources, high half, low half
enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// casts.cc
void Cast(const Call& call);      // source, result, ..., rounding; option: integers wrap
void CastMask(const Call& call);  // mask, result

// reductions.cc
void Reduce(const Call& call);           // source, result, ..., identity
void ReduceWithIndex(const Call& call);  // source, [indices], result, its index; option: IndexFlags
void Accumulate(const Call& call);       // source, result; option: from the end
enum IndexFlags { kLastOfEquals = 1, kGivenIndices = 2 };

// rearrangements.cc
void Broadcast(const Call& call);     // source, result
void Transpose(const Call& call);     // source, result; the axis changes place with the first
void Flip(const Call& call);          // source, result
void Interleave(const Call& call);    // two sources, result
void Deinterleave(const Call& call);  // source, result; option: the channel
void Gather(const Call& call);        // source, indices, result
void Compress(const Call& call);      // source, mask, result, its length
void Sort(
    const Call& call);  // source, result, [its indices], ..., descending; option: with indices
void Arange(const Call& call);  // result, start, a step for each axis

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_CORE_ROUTINE_H_
