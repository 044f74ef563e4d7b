#include "compiler/info/reader.h"

#include <algorithm>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/info/dataflow.h"
#include "compiler/info/dump.h"
#include "compiler/info/literal.h"
#include "compiler/info/op_reader.h"
#include "compiler/info/symbols.h"
#include "compiler/ir/builder.h"

namespace kiln {
namespace info {
namespace {

absl::Status TensorError(const TensorDesc& tensor, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("tensor '", tensor.name, "': ", cause));
}

absl::Status WrittenTwice(const TensorDesc& tensor) {
  return TensorError(tensor, "only Assign and InplaceAssign may overwrite an input more than once");
}

// Of the same shape, but for dimensions of 1.
bool DifferOnlyInOnes(Shape a, Shape b) {
  std::erase(a, Dim(1));
  std::erase(b, Dim(1));
  return a == b;
}

// An Assign converts and broadcasts. Symbolic sizes are left for the launch to compare.
Value FitTo(const TensorType& type, Value value) {
  value = Cast(value, type.dtype);
  const auto may_match = [](const Dim& from, const Dim& to) {
    return from == to || (from != 1 && !(from.is_constant() && to.is_constant()));
  };
  if (std::ranges::equal(value.shape(), type.shape, may_match)) return value;
  const bool is_same_size = ElementCount(value.shape()) == type.elements();
  return is_same_size ? Reshape(value, type.shape) : BroadcastTo(value, type.shape);
}

class KernelReader {
 public:
  KernelReader(const Json& root, const Dump& dump, const Dataflow& flow,
               std::span<const Dim> bindings)
      : root_(root),
        dump_(dump),
        flow_(flow),
        symbols_(root, bindings),
        body_(std::string(dump.name)) {
    tensors_.reserve(dump.inputs.size() + dump.ops.size());
  }

  absl::StatusOr<Graph> Read() && {
    ABSL_RETURN_IF_ERROR(ReadInputs());
    for (const OpDesc* op : flow_.order) {
      const absl::Status status = op->is_assignment() ? ReadAssignment(*op) : ReadComputation(*op);
      // Where the builder has failed, any other error is only a consequence.
      if (!body_.status().ok()) return op->Blame(WithoutNode(body_.status()));
      if (!status.ok()) return op->Blame(WithoutNode(status));
    }
    ABSL_RETURN_IF_ERROR(ReadConstraints());
    ABSL_RETURN_IF_ERROR(ReadOutputs());
    for (const auto& [input, value] : updates_) body_.Update({&body_, input}, value);
    ABSL_ASSIGN_OR_RETURN(Graph body, std::move(body_).Finish());
    return Wrap(std::make_shared<const Graph>(std::move(body)));
  }

 private:
  struct Definition {
    Value value;
    // The input that an Assign to this tensor overwrites.
    NodeId storage = kNoNode;
    // An Assign's result that the kernel does not fill in.
    bool is_placeholder = false;
  };

  // Without the builder's "node %7 (Add): ", which means nothing to whoever has the file.
  static absl::Status WithoutNode(const absl::Status& error) {
    std::string_view cause = error.message();
    if (cause.starts_with("node %")) cause.remove_prefix(cause.find(": ") + 2);
    return {error.code(), cause};
  }

  absl::Status ReadInputs() {
    for (int i = 0; i < dump_.inputs.size(); ++i) {
      const TensorDesc& input = dump_.inputs[i];
      absl::StatusOr<Shape> shape = symbols_.DeclareInput(input, i);
      if (!shape.ok()) return TensorError(input, shape.status().message());
      const Value value = body_.Input(std::string(input.name), {input.dtype, *std::move(shape)});
      tensors_[input.name] = {.value = value, .storage = value.id};
    }
    return body_.status();
  }

  absl::Status ReadComputation(const OpDesc& op) {
    const auto read_operand = [this](const TensorDesc& tensor) { return Use(tensor); };
    ABSL_ASSIGN_OR_RETURN(const OpEffects effects, ReadOp(op, read_operand, symbols_, body_));
    ABSL_RETURN_IF_ERROR(body_.status());
    if (const size_t count = effects.results.size(); op.results.size() > count) {
      return absl::InvalidArgumentError(absl::StrCat(
          "it has ", count, count == 1 ? " result" : " results", ", not ", op.results.size()));
    }
    for (const auto& [target, value] : effects.writes) {
      ABSL_ASSIGN_OR_RETURN(const NodeId input, StorageOf(*target));
      if (updates_.contains(input)) return WrittenTwice(*target);
      updates_[input] = FitTo(TensorType(body_.graph()[input].type.tensor), value);
      written_by_composites_.insert(input);
    }
    for (size_t i = 0; i < op.results.size(); ++i) {
      const TensorDesc& declared = op.results[i];
      Definition result{.value = effects.results[i]};
      result.is_placeholder = !effects.writes.empty() && IsShrunk(declared, result.value);
      if (!result.is_placeholder) {
        ABSL_RETURN_IF_ERROR(CheckInferredShape(result.value, declared));
        ABSL_ASSIGN_OR_RETURN(result.value, AsDeclared(result.value, declared));
      }
      tensors_[declared.name] = result;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<NodeId> StorageOf(const TensorDesc& target) {
    const NodeId input = target.value == nullptr ? tensors_[target.name].storage : kNoNode;
    if (input == kNoNode) return TensorError(target, "only a kernel input can be assigned to");
    if (written_by_composites_.contains(input)) return WrittenTwice(target);
    return input;
  }

  // MindSpore declares the unread result of a write as [1].
  bool IsShrunk(const TensorDesc& result, Value value) {
    const Shape declared = symbols_.Declared(result);
    return std::ranges::count(declared, kUnknownDim) == 0 &&
           ElementCount(declared) != ElementCount(value.shape());
  }

  absl::Status ReadAssignment(const OpDesc& op) {
    const TensorDesc& target = op.operands[0];
    ABSL_RETURN_IF_ERROR(Use(target).status());
    ABSL_ASSIGN_OR_RETURN(const NodeId input, StorageOf(target));

    ABSL_ASSIGN_OR_RETURN(Value value, Use(op.operands[1]));
    const TensorType type = body_.graph()[input].type.tensor;
    value = FitTo(type, value);
    // Of two Assigns in a chain, the second comes later in any order.
    updates_[input] = value;
    if (flow_.mutable_inputs.contains(target.name)) tensors_[target.name].value = value;

    Definition result{.value = value, .storage = input};
    if (op.name == "InplaceAssign") {
      ABSL_ASSIGN_OR_RETURN(result.value, Use(op.operands[2]));
      result.storage = kNoNode;
    }
    result.is_placeholder =
        IsShrunk(op.results[0], result.value) || op.Attribute("fake_output").integer() != 0;
    tensors_[op.results[0].name] = result;
    return absl::OkStatus();
  }

  absl::Status ReadConstraints() {
    for (const Json& pair : root_["constraints"].children()) {
      const std::optional<Dim> left = symbols_.Evaluate(pair["left"].text());
      const std::optional<Dim> right = symbols_.Evaluate(pair["right"].text());
      if (!left || !right) return absl::InvalidArgumentError("cannot read `constraints`");
      body_.RequireEqual(*left, *right);
    }
    return body_.status();
  }

  bool IsPlaceholder(const TensorDesc& output) const {
    const auto found = tensors_.find(output.name);
    return output.value == nullptr && found != tensors_.end() && found->second.is_placeholder;
  }

  absl::Status ReadOutputs() {
    for (const TensorDesc& output : dump_.outputs) {
      if (IsPlaceholder(output)) continue;
      ABSL_ASSIGN_OR_RETURN(const Value value, Use(output));
      body_.Output(value, std::string(output.name));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Value> Use(const TensorDesc& tensor) {
    if (tensor.value != nullptr) return ReadConstant(tensor);
    const auto found = tensors_.find(tensor.name);
    if (found == tensors_.end()) {
      return TensorError(tensor, "it is not an input, a constant or the result of an op");
    }
    return AsDeclared(found->second.value, tensor);
  }

  absl::StatusOr<Value> ReadConstant(const TensorDesc& tensor) {
    absl::StatusOr<Tensor> literal = ReadLiteral(tensor);
    if (!literal.ok()) return TensorError(tensor, literal.status().message());
    return BroadcastTo(body_.Constant(*std::move(literal)), symbols_.Declared(tensor));
  }

  absl::Status Mismatch(Value value, const TensorDesc& tensor) {
    const TensorType declared{tensor.dtype, symbols_.Declared(tensor)};
    return TensorError(tensor, absl::StrCat("it is declared as ", declared.ToString(), ", but is ",
                                            value.node().type.ToString()));
  }

  // An operand may be viewed in any shape of its size, but an op must yield what it declares.
  absl::Status CheckInferredShape(Value value, const TensorDesc& result) {
    const Shape declared = symbols_.Declared(result);
    const Shape& inferred = value.node().shape();
    if (declared == inferred || DifferOnlyInOnes(declared, inferred)) return absl::OkStatus();
    if (declared.size() != inferred.size()) return Mismatch(value, result);
    for (size_t i = 0; i < declared.size(); ++i) {
      const bool is_fixed = declared[i].is_constant() && declared[i] != kUnknownDim;
      if (is_fixed && inferred[i].is_constant() && declared[i] != inferred[i]) {
        return Mismatch(value, result);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Value> AsDeclared(Value value, const TensorDesc& tensor) {
    ABSL_RETURN_IF_ERROR(body_.status());
    if (value.dtype() != tensor.dtype) return Mismatch(value, tensor);
    const Shape& inferred = value.node().shape();
    const bool is_static = value.node().type.tensor.is_static();
    if (inferred.size() == tensor.shape.size()) {
      symbols_.Learn(tensor, inferred);
      // A dump's symbols may be other names for the inferred ones; its numbers must hold.
      if (!is_static || std::ranges::equal(inferred, tensor.shape, {}, {}, DimOf)) {
        return RequireFixedDims(value, tensor);
      }
    }
    const Shape declared = symbols_.Declared(tensor);
    const bool is_known = std::ranges::count(declared, kUnknownDim) == 0;
    if (is_static && is_known && ElementCount(declared) != ElementCount(inferred)) {
      return Mismatch(value, tensor);
    }
    return Reshape(value, declared);
  }

  static Dim DimOf(const Json& size) { return size.integer(); }

  Value RequireFixedDims(Value value, const TensorDesc& tensor) {
    for (size_t i = 0; i < tensor.shape.size() && value.ok(); ++i) {
      const Dim declared = DimOf(tensor.shape[i]);
      if (declared != kUnknownDim) body_.RequireEqual(value.node().shape()[i], declared);
    }
    return value;
  }

  absl::StatusOr<Graph> Wrap(std::shared_ptr<const Graph> body) {
    Builder b(body->name);
    std::vector<Value> inputs;
    for (NodeId id = 0; id < body->input_count; ++id) {
      inputs.push_back(b.Input((*body)[id].name, (*body)[id].type.tensor));
    }
    const Value kernel = b.Fuse(body, inputs);
    b.SetName(kernel, body->name);
    int64_t index = 0;
    for (const TensorDesc& output : dump_.outputs) {
      b.Output(IsPlaceholder(output) ? Placeholder(b, output)
                                     : b.Add(Op::kTupleGetItem, {kernel}, {{"index", index++}}),
               std::string(output.name));
    }
    return std::move(b).Finish();
  }

  Value Placeholder(Builder& b, const TensorDesc& output) {
    Shape shape = symbols_.Declared(output);
    if (std::ranges::count(shape, kUnknownDim) != 0) shape = {1};
    return b.Add(Op::kPlaceholder, {}, {{"shape", shape}, {"dtype", DTypeAttribute(output.dtype)}});
  }

  const Json& root_;
  const Dump& dump_;
  const Dataflow& flow_;
  Symbols symbols_;
  Builder body_;
  absl::flat_hash_map<std::string_view, Definition> tensors_;
  std::map<NodeId, Value> updates_;
  absl::flat_hash_set<NodeId> written_by_composites_;
};

}  // namespace
}  // namespace info

absl::StatusOr<Graph> ReadKernelInfo(std::string_view json, std::span<const Dim> symbols) {
  std::pmr::monotonic_buffer_resource arena(std::min<size_t>(4 * json.size(), 1 << 16) + 1);
  ABSL_ASSIGN_OR_RETURN(const Json root, Json::Parse(json, arena));
  ABSL_ASSIGN_OR_RETURN(const info::Dump dump, info::ParseDump(root));
  ABSL_ASSIGN_OR_RETURN(const info::Dataflow flow, info::AnalyzeDataflow(dump));
  return info::KernelReader(root, dump, flow, symbols).Read();
}

}  // namespace kiln
