#ifndef KILN_COMPILER_ONNX_CATALOG_H_
#define KILN_COMPILER_ONNX_CATALOG_H_

#include <deque>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/frontend/missing_ops.h"
#include "compiler/onnx/mappings/mapping.h"
#include "onnx/onnx_pb.h"

namespace kiln::onnx_import {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using OpsetImports = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

// The version of ONNX's own ops among `imports`, or else `inherited`.
absl::StatusOr<int> Opset(const OpsetImports& imports, int inherited);

// What errors call a node: its name, or else that of an output.
std::string_view Label(const onnx::NodeProto& node);

// Says what a node's op means. That is a mapping, or else a function of the model, or else the
// function in ONNX's schema of the op. The schemas are only loaded for a model that needs one.
class Catalog {
 public:
  explicit Catalog(const onnx::ModelProto& model);

  // One error for all ops that `nodes` need and that have no meaning.
  absl::Status CheckOps(const Nodes& nodes, int opset);

  static bool IsIf(const onnx::NodeProto& node);
  // These give null if there is none.
  static const Mapping* FindMapping(const onnx::NodeProto& node, int opset);
  const onnx::FunctionProto* FindLocalFunction(const onnx::NodeProto& node) const;

  // The body may depend on the node's attributes, which must refer to no others, and on its inputs.
  // It lives as long as the catalog.
  absl::StatusOr<const onnx::FunctionProto*> StandardFunction(const onnx::NodeProto& node,
                                                              int opset,
                                                              absl::Span<const Value> inputs);

 private:
  using FunctionName = std::tuple<std::string_view, std::string_view, std::string_view>;

  void FindMissing(const Nodes& nodes, int opset, int depth, MissingOps& missing);
  bool HasStandardFunction(const onnx::NodeProto& node, int opset, int depth);

  absl::flat_hash_map<FunctionName, const onnx::FunctionProto*> local_functions_;
  absl::flat_hash_set<const onnx::FunctionProto*> checked_;
  std::deque<onnx::FunctionProto> bodies_;
};

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_CATALOG_H_
