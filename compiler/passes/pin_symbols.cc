#include "compiler/passes/pin_symbols.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"

namespace kiln {
namespace {

// Each new pin is substituted into all earlier ones, which is quadratic.
constexpr size_t kMaxPins = 1024;

// No pinned symbol occurs in any of the values.
class Pins {
 public:
  bool empty() const { return values_.empty(); }

  Dim Apply(const Dim& dim) const {
    if (dim.is_constant()) return dim;
    return dim.Substitute([&](std::string_view symbol) {
      const auto pin = values_.find(symbol);
      return pin == values_.end() ? Dim::Symbol(symbol) : pin->second;
    });
  }

  void Add(const Graph::Constraint& constraint) {
    if (values_.size() == kMaxPins) return;
    const Dim left = Apply(constraint.left), right = Apply(constraint.right);
    if (!TryPin(right, left)) TryPin(left, right);
  }

 private:
  bool TryPin(const Dim& dim, const Dim& value) {
    const std::optional<std::string_view> symbol = dim.AsSymbol();
    if (!symbol || !value.is_valid()) return false;
    bool circular = false;
    value.ForEachSymbol([&](std::string_view other) { circular |= other == *symbol; });
    if (circular) return false;
    values_.emplace(*symbol, value);
    for (auto& [name, earlier] : values_) earlier = Apply(earlier);
    return true;
  }

  std::map<std::string, Dim, std::less<>> values_;
};

Attributes Substitute(Attributes attributes, const Pins& pins) {
  for (auto [name, value] : Attributes(attributes)) {
    if (auto* dims = std::get_if<std::vector<Dim>>(&value)) {
      for (Dim& dim : *dims) dim = pins.Apply(dim);
      attributes.Set(name, std::move(value));
    }
  }
  return attributes;
}

// A size that becomes 1 can change what a composite such as Squeeze does.
bool HaveSameRanks(const Type& a, const Type& b) {
  if (!a.is_tuple()) return a.tensor.rank() == b.tensor.rank();
  return b.is_tuple() && absl::c_equal(*a.elements, *b.elements, HaveSameRanks);
}

absl::StatusOr<Graph> Substitute(const Graph& graph, const Pins& pins) {
  Builder b(graph.name);
  std::vector<Value> values, operands;
  for (Node node : graph.nodes) {
    if (node.op == Op::kInput) {
      for (Dim& dim : node.type.tensor.shape) dim = pins.Apply(dim);
      values.push_back(b.Input(node.name, node.type.tensor));
      continue;
    }
    node.attributes = Substitute(std::move(node.attributes), pins);
    if (node.body != nullptr) {
      ABSL_ASSIGN_OR_RETURN(Graph body, Substitute(*node.body, pins));
      node.body = std::make_shared<const Graph>(std::move(body));
    }
    operands.clear();
    for (NodeId operand : node.operands) operands.push_back(values[operand]);
    values.push_back(b.Copy(node, operands));
    if (!HaveSameRanks(node.type, values.back().node().type)) b.Fail("its rank changed");
  }
  for (const auto& [left, right] : graph.constraints) {
    b.RequireEqual(pins.Apply(left), pins.Apply(right));
  }
  for (const Graph::Output& output : graph.outputs) b.Output(values[output.value], output.name);
  for (const Graph::Update& update : graph.updates)
    b.Update(values[update.input], values[update.value]);
  return std::move(b).Finish();
}

}  // namespace

absl::Status PinSymbols(Graph& graph, const PassContext& context) {
  Pins pins;
  for (const Graph::Constraint& constraint : graph.constraints) pins.Add(constraint);
  if (pins.empty()) return absl::OkStatus();
  // Constraints that contradict each other stay as they are, for the launch to report.
  if (absl::StatusOr<Graph> pinned = Substitute(graph, pins); pinned.ok())
    graph = *std::move(pinned);
  return absl::OkStatus();
}

}  // namespace kiln
