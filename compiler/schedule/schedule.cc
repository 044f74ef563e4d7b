#include "compiler/schedule/schedule.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "compiler/schedule/legalize.h"
#include "compiler/schedule/partition.h"
#include "compiler/schedule/roots.h"
#include "compiler/schedule/sequence.h"
#include "compiler/schedule/tune.h"

namespace kiln::schedule {
namespace {

struct Access {
  int step;
  int* buffer;
  // Null unless the access is one element at a time, in step with the nest's other accesses.
  Instruction* instruction;
};

struct Accesses {
  std::vector<Access> reads;
  std::vector<Access> writes;
};

// For each buffer, its accesses in the order of the steps.
std::vector<Accesses> FindAccesses(std::vector<Step>& steps, int buffer_count) {
  std::vector<Accesses> all(buffer_count);
  for (int step = 0; step < steps.size(); ++step) {
    const auto add = [&](bool writes, int& buffer, Instruction* instruction = nullptr) {
      if (buffer == kScratch) return;
      (writes ? all[buffer].writes : all[buffer].reads).push_back({step, &buffer, instruction});
    };
    if (auto* call = std::get_if<LibraryCall>(&steps[step])) {
      for (StridedView& operand : call->operands) add(false, operand.buffer);
      add(true, call->result.buffer);
      continue;
    }
    LoopNest& nest = std::get<LoopNest>(steps[step]);
    for (Transposition& transposition : nest.transpositions)
      add(false, transposition.source.buffer);
    for (Instruction& access : nest.instructions) {
      const bool is_plain =
          access.kind == Instruction::Kind::kLoad || access.kind == Instruction::Kind::kStore;
      add(access.Writes(), access.buffer, is_plain ? &access : nullptr);
    }
  }
  return all;
}

// Whether every read of the old value is over by the time that the new value is written: it is in
// an earlier step, or in the same one and of the very element being written.
bool CanOverwrite(const Accesses& old_value, const Accesses& new_value) {
  return std::ranges::all_of(new_value.writes, [&](const Access& write) {
    return std::ranges::all_of(old_value.reads, [&](const Access& read) {
      return read.step < write.step ||
             (read.step == write.step && read.instruction && write.instruction &&
              read.instruction->index == write.instruction->index);
    });
  });
}

void WriteUpdates(RootedGraph& graph, std::vector<Step>& steps, const Machine& machine) {
  const std::vector<Accesses> accesses = FindAccesses(steps, graph.buffers.size());
  std::vector<RootedGraph::Update> delayed;
  for (const RootedGraph::Update& update : graph.updates) {
    const int input = graph.facts[update.input].buffer;
    const Accesses& new_value = accesses[graph.facts[update.value].buffer];
    if (!CanOverwrite(accesses[input], new_value)) {
      delayed.push_back(update);
      continue;
    }
    for (const Access& read : new_value.reads) *read.buffer = input;
    for (const Access& write : new_value.writes) *write.buffer = input;
  }
  for (const RootedGraph::Update& update : delayed) {
    steps.emplace_back(CopyNest(graph, update.value, graph.facts[update.input].buffer, machine));
  }
}

// A result that nothing in the kernel reads need not be stored if it is a temporary, and need not
// be cached if it is an output.
void RelaxUnreadStores(Schedule& schedule) {
  const std::vector<Accesses> accesses = FindAccesses(schedule.steps, schedule.buffers.size());
  for (int buffer = 0; buffer < accesses.size(); ++buffer) {
    if (!accesses[buffer].reads.empty()) continue;
    for (const Access& write : accesses[buffer].writes) {
      if (write.instruction == nullptr) continue;
      if (schedule.buffers[buffer].kind == Buffer::Kind::kArgument) {
        write.instruction->may_stream = true;
      } else {
        // Nothing uses a store, so as a constant it is dead code.
        *write.instruction = {Instruction::Kind::kConstant, write.instruction->dtype};
      }
    }
  }
}

void RecordLifetimes(Schedule& schedule) {
  const std::vector<Accesses> accesses = FindAccesses(schedule.steps, schedule.buffers.size());
  for (int i = 0; i < accesses.size(); ++i) {
    Buffer& buffer = schedule.buffers[i];
    for (const std::vector<Access>* list : {&accesses[i].writes, &accesses[i].reads}) {
      if (list->empty()) continue;
      if (buffer.first_use < 0) buffer.first_use = list->front().step;
      buffer.last_use = std::max(buffer.last_use, list->back().step);
    }
  }
}

}  // namespace

Dim LoopNest::Rows() const {
  Dim rows = 1;
  for (int loop = 0; loop < outer_loops; ++loop) rows = rows * loops[loop].extent;
  return rows;
}

Dim LoopNest::AllocateScratch(DType dtype, const Dim& elements) {
  constexpr int kAlignment = 64;
  const Dim offset = FloorDiv(scratch_bytes, ByteSize(dtype));
  scratch_bytes = scratch_bytes + CeilDiv(elements * ByteSize(dtype), kAlignment) * kAlignment;
  return offset;
}

absl::StatusOr<Schedule> ScheduleKernel(const Graph& body, const Machine& machine) {
  ABSL_ASSIGN_OR_RETURN(Graph legal, Legalize(body, machine));
  RootedGraph graph = ChooseRoots(std::move(legal), machine);
  ABSL_ASSIGN_OR_RETURN(std::vector<Step> steps, Partition(graph, machine));
  WriteUpdates(graph, steps, machine);

  Schedule schedule{std::move(graph.buffers), std::move(steps)};
  RelaxUnreadStores(schedule);
  for (Step& step : schedule.steps) {
    if (auto* nest = std::get_if<LoopNest>(&step)) Sequence(*nest);
  }
  if (!machine.chip) Tune(schedule.steps, machine);
  RecordLifetimes(schedule);
  return schedule;
}

}  // namespace kiln::schedule
