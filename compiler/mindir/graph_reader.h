#ifndef KILN_COMPILER_MINDIR_GRAPH_READER_H_
#define KILN_COMPILER_MINDIR_GRAPH_READER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "compiler/ir/builder.h"
#include "compiler/mindir/call.h"
#include "compiler/mindir/item.h"
#include "compiler/mindir/storage.h"

namespace kiln::mindir {

namespace wire {
class Graph;
class Model;
class Node;
class Primitive;
}  // namespace wire

// Runs a model's nodes in the order of the file, which is also that of their side effects, and adds
// what they do with tensors to a graph. Calls are inlined. Errors fail the builder.
class GraphReader {
 public:
  GraphReader(const wire::Model& model, Builder& builder);

  absl::Status CheckOpsAreSupported() const;

  // Gives an input or a weight its value.
  void Define(std::string_view name, Item value) { globals_[name] = std::move(value); }
  // The result of the model's main graph.
  Item Run();

 private:
  using Scope = absl::flat_hash_map<std::string_view, Item>;

  const wire::Primitive* PrimitiveOf(const wire::Node& node) const;
  // Empty for a call.
  std::string_view OpOf(const wire::Node& node) const;
  Options OptionsOf(const wire::Node& node);
  Item Find(std::string_view name, const Scope& scope);

  Item RunGraph(const wire::Graph& graph, Scope& scope);
  Item RunNode(const wire::Node& node, const Scope& scope);
  Item RunCall(const Item& callee, const std::vector<Item>& arguments);
  Item RunRule(const wire::Node& node, const Rule& rule, const std::vector<Item>& operands);
  // False, with the builder failed, once the model has cost more than its limit.
  bool Spend(int64_t steps);

  const wire::Model& model_;
  Builder& b_;
  Storage storage_;
  absl::flat_hash_map<std::string_view, const wire::Primitive*> primitives_;
  absl::flat_hash_map<std::string_view, const wire::Graph*> functions_;
  // Any graph may use the constants of any other.
  absl::flat_hash_map<std::string_view, const wire::Node*> constants_;
  absl::flat_hash_map<const void*, Options> options_;
  Scope globals_;
  absl::flat_hash_set<const wire::Graph*> running_;
  int64_t steps_ = 0;
};

}  // namespace kiln::mindir

#endif  // KILN_COMPILER_MINDIR_GRAPH_READER_H_
