#ifndef KILN_COMPILER_ONNX_MAPPINGS_MAPPING_H_
#define KILN_COMPILER_ONNX_MAPPINGS_MAPPING_H_

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "compiler/ir/op_table.h"
#include "compiler/onnx/call.h"
#include "compiler/onnx/errors.h"

namespace kiln::onnx_import {

// How one op of ONNX, in all its versions, is written with the ops of the table.
struct Mapping {
  std::string_view op;
  // The first `inputs.min` cannot be left out.
  Arity inputs;
  // Several outputs are a tuple. It fails by returning an error or by failing the builder.
  std::function<absl::StatusOr<Value>(Call&)> map;
};

// One for each file of this folder.
std::vector<Mapping> ElementwiseMappings();
std::vector<Mapping> IndexingMappings();
std::vector<Mapping> LayerMappings();
std::vector<Mapping> ReductionMappings();
std::vector<Mapping> ShapeMappings();
std::vector<Mapping> WindowMappings();

// For an op that the table has as it is, perhaps by another name.
inline Mapping Same(std::string_view op, Arity inputs, std::string_view name = "") {
  return {op, inputs,
          [=](Call& call) { return call.Add(name.empty() ? op : name, call.inputs()); }};
}

}  // namespace kiln::onnx_import

#endif  // KILN_COMPILER_ONNX_MAPPINGS_MAPPING_H_
