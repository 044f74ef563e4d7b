#ifndef KILN_COMPILER_ONNX_TRANSLATOR_H_
#define KILN_COMPILER_ONNX_TRANSLATOR_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/model_file.h"
#include "compiler/ir/builder.h"
#include "compiler/onnx/catalog.h"
#include "compiler/onnx/folder.h"
#include "onnx/onnx_pb.h"

namespace kiln::onnx_import {

// What names mean in one graph, or in one call of a function.
struct Scope {
  using Parameters = absl::flat_hash_map<std::string_view, const onnx::AttributeProto*>;

  int opset = 0;
  int depth = 0;
  // A branch sees the values around it.
  const Scope* outer = nullptr;
  // The attributes of the call.
  const Parameters* parameters = nullptr;
  // Stands in for the names that the nodes of a function lack.
  std::string_view caller;
  // An input that the call leaves out is not ok().
  absl::flat_hash_map<std::string_view, Value> values;

  // Null if there is none.
  const Value* Find(std::string_view name) const;
  absl::StatusOr<Value> Get(std::string_view name) const;
  absl::Status Define(std::string_view name, Value value);
};

// Adds ONNX nodes to a builder. Calls of functions are inlined, as is the branch that an If takes.
class Translator {
 public:
  Translator(Builder& b, Catalog& catalog, ModelFile& file)
      : b_(b), catalog_(catalog), file_(file), folder_(b) {}

  // Defines the nodes' outputs in `scope`. The nodes may come in any order.
  absl::Status Translate(const Nodes& nodes, Scope& scope);

 private:
  using Values = std::vector<Value>;
  using NodeAttributes = std::vector<std::pair<std::string_view, const onnx::AttributeProto*>>;

  absl::Status TranslateNode(const onnx::NodeProto& node, Scope& scope);
  absl::StatusOr<Values> Outputs(const onnx::NodeProto& node, std::string_view label,
                                 const Scope& scope);
  absl::StatusOr<Values> Map(const Mapping& mapping, const onnx::NodeProto& node, Values inputs,
                             const NodeAttributes& attributes, int opset);
  absl::StatusOr<Values> Inline(const onnx::FunctionProto& function, const Values& inputs,
                                const NodeAttributes& attributes, Scope scope);
  absl::StatusOr<Values> TakeBranch(const Values& inputs, const NodeAttributes& attributes,
                                    const Scope& outer);
  absl::StatusOr<Call::AttributeValue> ValueOf(const onnx::AttributeProto& attribute);
  absl::StatusOr<Value> Constant(const onnx::TensorProto& tensor);

  Builder& b_;
  Catalog& catalog_;
  ModelFile& file_;
  Folder folder_;
  int64_t node_count_ = 0;
  // A function's constants are read once, however often it is called.
  absl::flat_hash_map<const void*, Value> constants_;
};

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_TRANSLATOR_H_
