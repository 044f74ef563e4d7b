#include "compiler/info/dataflow.h"

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace kiln::info {
namespace {

// The op that must run before a name is read; null for an input.
using Producers = absl::flat_hash_map<std::string_view, const OpDesc*>;

absl::StatusOr<Producers> FindProducers(const Dump& dump) {
  Producers producers;
  producers.reserve(dump.inputs.size() + dump.ops.size());
  const auto defined_twice = [](const TensorDesc& tensor) {
    return absl::InvalidArgumentError(absl::StrCat("tensor '", tensor.name, "' is defined twice"));
  };
  for (const TensorDesc& input : dump.inputs) {
    if (!producers.emplace(input.name, nullptr).second) return defined_twice(input);
  }
  for (const OpDesc& op : dump.ops) {
    for (const TensorDesc& result : op.results) {
      if (!producers.emplace(result.name, &op).second) return op.Blame(defined_twice(result));
    }
  }
  return producers;
}

const OpDesc* ProducerOf(const TensorDesc& tensor, const Producers& producers) {
  const auto found = producers.find(tensor.name);
  return tensor.value != nullptr || found == producers.end() ? nullptr : found->second;
}

absl::StatusOr<std::vector<const OpDesc*>> SortOps(const Dump& dump, const Producers& producers) {
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  struct Visit {
    const OpDesc* op;
    size_t next_operand = 0;
  };
  std::vector<Mark> marks(dump.ops.size(), Mark::kNew);
  std::vector<const OpDesc*> order;
  std::vector<Visit> stack;
  for (const OpDesc& root : dump.ops) {
    if (marks[root.position] == Mark::kNew) stack.push_back({&root});
    while (!stack.empty()) {
      const OpDesc& op = *stack.back().op;
      const size_t index = stack.back().next_operand++;
      marks[op.position] = index < op.operands.size() ? Mark::kOpen : Mark::kDone;
      if (marks[op.position] == Mark::kDone) {
        order.push_back(&op);
        stack.pop_back();
        continue;
      }
      const OpDesc* producer = ProducerOf(op.operands[index], producers);
      const bool is_own_target = producer == &op && op.is_assignment() && index == 0;
      if (producer == nullptr || is_own_target || marks[producer->position] == Mark::kDone)
        continue;
      if (marks[producer->position] == Mark::kOpen) {
        return op.Blame(absl::InvalidArgumentError("it depends on its own result"));
      }
      stack.push_back({producer});
    }
  }
  return order;
}

// Not every dump marks the sum as atomic. The others give themselves away by dropping the Assign's
// result, which leaves reading the input as the only way to get the sum.
bool FillsAccumulator(const OpDesc& assign, const Producers& producers,
                      const absl::flat_hash_set<std::string_view>& used) {
  const OpDesc* sum = ProducerOf(assign.operands[1], producers);
  if (sum == nullptr || (sum->name != "ReduceSum" && sum->name != "ElemAny")) return false;
  return sum->Attribute("enable_atomic_add").integer() != 0 ||
         sum->Attribute("stitch_with_atomic").integer() != 0 ||
         !used.contains(assign.results[0].name);
}

absl::flat_hash_set<std::string_view> UsedNames(const Dump& dump) {
  absl::flat_hash_set<std::string_view> used;
  for (const TensorDesc& output : dump.outputs) used.insert(output.name);
  for (const OpDesc& op : dump.ops) {
    for (const TensorDesc& operand : op.operands) used.insert(operand.name);
  }
  return used;
}

}  // namespace

absl::StatusOr<Dataflow> AnalyzeDataflow(const Dump& dump) {
  ABSL_ASSIGN_OR_RETURN(const Producers producers, FindProducers(dump));
  Dataflow flow;
  ABSL_ASSIGN_OR_RETURN(flow.order, SortOps(dump, producers));

  Producers assigned;
  for (const OpDesc& op : dump.ops) {
    if (!op.is_assignment() || ProducerOf(op.operands[0], producers) != nullptr) continue;
    const std::string_view input = op.operands[0].name;
    if (!assigned.emplace(input, &op).second) flow.mutable_inputs.insert(input);
  }
  if (assigned.empty()) return flow;

  const absl::flat_hash_set<std::string_view> used = UsedNames(dump);
  Producers accumulators;
  for (const auto& [input, assign] : assigned) {
    if (!flow.mutable_inputs.contains(input) && FillsAccumulator(*assign, producers, used)) {
      accumulators.emplace(input, assign);
    }
  }
  if (accumulators.empty()) return flow;

  Producers with_accumulators = accumulators;
  with_accumulators.insert(producers.begin(), producers.end());
  // A cycle means that a sum is computed from its own target, which is thus an ordinary input.
  if (auto order = SortOps(dump, with_accumulators); order.ok()) {
    flow.order = *std::move(order);
    for (const auto& [input, assign] : accumulators) flow.mutable_inputs.insert(input);
  }
  return flow;
}

}  // namespace kiln::info
