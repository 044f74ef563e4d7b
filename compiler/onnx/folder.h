#ifndef KILN_COMPILER_ONNX_FOLDER_H_
#define KILN_COMPILER_ONNX_FOLDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/builder.h"
#include "compiler/onnx/formula.h"
#include "tensor/tensor.h"

namespace kiln::onnx_import {

// Works out the elements of small tensors that depend on constants and sizes alone, which is how
// ONNX computes shapes. It follows the primitives that ops expand to, so it knows no op of ONNX.
class Folder {
 public:
  explicit Folder(Builder& b) : b_(b) {}

  // Takes in the nodes that were added since the last call. It may add dead ones.
  void CatchUp();
  // A constant or a DimValue in place of integers that are known.
  Value Simplest(Value value);

  // Null unless every element is a known number.
  const Tensor* Literal(Value value) const;
  // Nothing unless every element is a known integer or size.
  std::optional<std::vector<Dim>> Sizes(Value value) const;

 private:
  void Fold(NodeId id);
  void FoldPrimitive(NodeId id, const Node& node);
  void Learn(NodeId id, Formula formula);
  void Equate(NodeId id, NodeId source);

  bool IsKnown(NodeId id) const;
  std::optional<Formula> FormulaOf(NodeId id) const;
  std::optional<Formula> Move(const Node& node) const;

  Builder& b_;
  NodeId next_ = 0;
  absl::flat_hash_map<NodeId, Tensor> literals_;
  absl::flat_hash_map<NodeId, Formula> formulas_;
  // The MakeTuple that a composite with several results expands to.
  absl::flat_hash_map<NodeId, NodeId> tuples_;
};

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_FOLDER_H_
