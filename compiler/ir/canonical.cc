// Operands, outputs and inputs are ordered, so a depth-first walk from the outputs visits the nodes
// in an order that depends on the graph's structure alone.

#include "compiler/ir/canonical.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "compiler/ir/op_table.h"

namespace kiln {
namespace {

// Copies the live nodes of a graph in canonical order, without their names.
class Reorderer {
 public:
  explicit Reorderer(const Graph& source) : source_(source), new_id_(source.size(), kNoNode) {}

  Canonical Run() && {
    Graph& graph = result_.graph;
    graph.nodes.reserve(source_.size());
    graph.input_count = source_.input_count;
    for (NodeId input = 0; input < source_.input_count; ++input) Append(input);
    for (const auto& output : source_.outputs) graph.outputs.push_back({Visit(output.value)});
    for (const auto& [input, value] : source_.updates)
      graph.updates.push_back({input, Visit(value)});
    graph.constraints = source_.constraints;
    return std::move(result_);
  }

 private:
  NodeId Visit(NodeId root) {
    if (new_id_[root] == kNoNode) stack_.emplace_back(root, 0);
    while (!stack_.empty()) {
      auto& [id, next] = stack_.back();
      if (next == source_[id].operands.size()) {
        Append(id);
        stack_.pop_back();
      } else if (const NodeId operand = source_[id].operands[next++]; new_id_[operand] == kNoNode) {
        stack_.emplace_back(operand, 0);
      }
    }
    return new_id_[root];
  }

  void Append(NodeId id) {
    const Node& old = source_[id];
    const NodeId position = new_id_[id] = result_.graph.size();
    if (old.literal && old.attributes.empty()) {
      const auto key = std::tuple(old.dtype(), absl::MakeSpan(old.shape()), old.literal->bytes());
      new_id_[id] = constants_.try_emplace(key, position).first->second;
      if (new_id_[id] != position) return;
    }
    Node node{old.op, old.def, old.operands, old.attributes, old.type, old.literal};
    node.origin = position;
    for (NodeId& operand : node.operands) operand = new_id_[operand];
    if (old.body) {
      node.body = std::make_shared<const Graph>(Reorderer(*old.body).Run().graph);
      // A kernel's own attributes only say what it is called and where it is kept.
      for (const AttributeDef& label : old.def->attributes) {
        node.attributes.Set(label.name, *label.default_value);
      }
    }
    result_.graph.nodes.push_back(std::move(node));
    result_.source_nodes.push_back(id);
  }

  const Graph& source_;
  Canonical result_;
  std::vector<NodeId> new_id_;
  std::vector<std::pair<NodeId, size_t>> stack_;
  absl::flat_hash_map<std::tuple<DType, absl::Span<const Dim>, std::string_view>, NodeId>
      constants_;
};

using DimVisitor = absl::FunctionRef<void(const Dim&)>;

// Every symbol of a node first appears in a declared type or in an attribute.
void ForEachDeclaredDim(const Graph& graph, DimVisitor visit) {
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kInput) std::ranges::for_each(node.shape(), visit);
    if (node.body) {
      ForEachDeclaredDim(*node.body, visit);
    } else if (node.op == Op::kCustom) {
      for (const Type& result : *node.type.elements)
        std::ranges::for_each(result.tensor.shape, visit);
    }
    for (const auto& [name, value] : node.attributes) {
      if (const auto* dims = std::get_if<Shape>(&value)) std::ranges::for_each(*dims, visit);
    }
  }
}

// Gives symbols the names s0, s1, ... by where they appear, not by what they were called.
class SymbolRenamer {
 public:
  explicit SymbolRenamer(const Graph& graph) {
    std::vector<Dim> expressions;
    const auto note = [&](const Dim& dim) {
      if (dim.is_constant()) return;
      const std::optional<std::string_view> symbol = dim.AsSymbol();
      symbol ? Number(*symbol) : expressions.push_back(dim);
    };
    ForEachDeclaredDim(graph, note);
    // An expression with one new symbol leaves no choice, so those go first.
    for (const Dim& dim : expressions) {
      if (const auto symbols = NewSymbols(dim); symbols.size() == 1) Number(symbols[0]);
    }
    for (const Dim& dim : expressions) NumberByRole(dim);
    for (const auto& [left, right] : graph.constraints) {
      NumberByRole(left);
      NumberByRole(right);
    }
  }

  std::vector<std::string>& sources() { return sources_; }

  void Rename(Graph& graph) {
    for (Node& node : graph.nodes) {
      Rename(node.type);
      Attributes attributes;
      for (auto [name, value] : node.attributes) {
        if (auto* dims = std::get_if<Shape>(&value)) Rename(*dims);
        attributes.Set(name, std::move(value));
      }
      node.attributes = std::move(attributes);
      if (node.body) {
        Graph body = *node.body;
        Rename(body);
        node.body = std::make_shared<const Graph>(std::move(body));
      }
    }
    Rename(graph.constraints);
  }

 private:
  void Number(std::string_view symbol) {
    if (symbols_.contains(symbol)) return;
    symbols_.emplace(symbol, Dim::Symbol(absl::StrCat("s", sources_.size())));
    sources_.emplace_back(symbol);
  }

  std::vector<std::string_view> NewSymbols(const Dim& dim) const {
    std::vector<std::string_view> found;
    dim.ForEachSymbol([&](std::string_view symbol) {
      if (!symbols_.contains(symbol) && !std::ranges::count(found, symbol)) found.push_back(symbol);
    });
    return found;
  }

  // Orders new symbols by how the expression looks from each: a+2*b tells a from b. A tie goes by
  // name, which at worst costs a cache miss.
  void NumberByRole(const Dim& dim) {
    std::vector<std::pair<std::string, std::string_view>> roles;
    for (const std::string_view symbol : NewSymbols(dim)) {
      const Dim role = dim.Substitute([&](std::string_view other) {
        const auto known = symbols_.find(other);
        return known != symbols_.end() ? known->second : Dim::Symbol(other == symbol ? "a" : "b");
      });
      roles.emplace_back(role.ToString(), symbol);
    }
    std::ranges::sort(roles);
    for (const auto& [role, symbol] : roles) Number(symbol);
  }

  void Rename(Dim& dim) {
    if (dim.is_constant()) return;
    const auto [entry, is_new] = renamed_.try_emplace(dim);
    if (is_new) {
      entry->second = dim.Substitute([&](std::string_view symbol) {
        Number(symbol);
        return symbols_.at(symbol);
      });
    }
    dim = entry->second;
  }

  void Rename(Shape& shape) {
    for (Dim& dim : shape) Rename(dim);
  }

  void Rename(Type& type) {
    if (!type.is_tuple()) return Rename(type.tensor.shape);
    std::vector<Type> elements = *type.elements;
    for (Type& element : elements) Rename(element);
    type = Type::Tuple(std::move(elements));
  }

  void Rename(std::vector<Graph::Constraint>& constraints) {
    using Key = std::pair<std::string, std::string>;
    std::vector<std::pair<Key, Graph::Constraint>> sorted;
    for (auto [left, right] : constraints) {
      Rename(left);
      Rename(right);
      if (left.ToString() < right.ToString()) std::swap(left, right);
      sorted.push_back({{left.ToString(), right.ToString()}, {left, right}});
    }
    std::ranges::sort(sorted, {}, [](const auto& entry) -> const Key& { return entry.first; });
    constraints.clear();
    for (const auto& [key, constraint] : sorted) {
      if (constraints.empty() || constraints.back() != constraint)
        constraints.push_back(constraint);
    }
  }

  std::vector<std::string> sources_;
  absl::flat_hash_map<std::string, Dim> symbols_;
  absl::flat_hash_map<Dim, Dim> renamed_;
};

}  // namespace

Canonical Canonicalize(const Graph& functional) {
  Canonical canonical = Reorderer(functional).Run();
  SymbolRenamer renamer(canonical.graph);
  if (!renamer.sources().empty()) renamer.Rename(canonical.graph);
  canonical.source_symbols = std::move(renamer.sources());
  return canonical;
}

}  // namespace kiln
