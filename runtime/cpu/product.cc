#include "runtime/cpu/product.h"

#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/kernel.pb.h"
#include "runtime/cpu/threads.h"

namespace kiln {
namespace {

// Sums of nothing are zeros, but still have their epilogue.
void BuildEmptySums(const Product& product, int bias_axis, LibraryCall& call) {
  const auto& [left, right, result, epilogue, may_pack] = product;
  call.AddZeroFill(result);
  if (!epilogue.bias && !epilogue.residual) return;

  const dnnl::memory::desc layout = result.Describe();
  Window addend = result;
  if (epilogue.bias) {
    addend = {*epilogue.bias, std::vector<int64_t>(result.sizes.size(), 1),
              std::vector<int64_t>(result.sizes.size(), 1)};
    addend.sizes[bias_axis] = result.sizes[bias_axis];
  }
  std::vector<LibraryCall::Argument> arguments = {{DNNL_ARG_SRC_0, layout, result.start},
                                                  {DNNL_ARG_SRC_1, addend.Describe(), addend.start},
                                                  {DNNL_ARG_DST, layout, result.start}};
  if (epilogue.residual) arguments.push_back({PostOps::kResidualRole, layout, *epilogue.residual});
  call.AddPrimitive(
      dnnl::binary::primitive_desc(LibraryCall::Engine(), dnnl::algorithm::binary_add, layout,
                                   addend.Describe(), layout, epilogue.Attributes(layout)),
      std::move(arguments));
}

}  // namespace

PostOps PostOps::Read(const v1::Epilogue& epilogue, int buffer_count, SizeParser& parser) {
  const auto read = [&](bool is_present, int buffer) {
    parser.Require(buffer >= 0 && buffer < buffer_count, "an epilogue does not fit its step");
    return is_present ? std::optional<Location>({buffer}) : std::nullopt;
  };
  return {read(epilogue.has_bias(), epilogue.bias()),
          read(epilogue.has_residual(), epilogue.residual()), epilogue.relu()};
}

dnnl::primitive_attr PostOps::Attributes(const dnnl::memory::desc& result) const {
  dnnl::post_ops steps;
  if (accumulates) steps.append_sum();
  if (residual) steps.append_binary(dnnl::algorithm::binary_add, result);
  if (relu) {
    // oneDNN's own ReLU turns NaN into 0. An ELU scaled by 0 keeps it, and adding 0 mends its -0.
    steps.append_eltwise(dnnl::algorithm::eltwise_elu, 0, 0);
    steps.append_eltwise(dnnl::algorithm::eltwise_linear, 1, 0);
  }
  dnnl::primitive_attr attributes = LibraryCall::Attributes();
  attributes.set_post_ops(steps);
  return attributes;
}

LoadedStep LoadProduct(std::array<View, 3> views, PostOps epilogue, const TensorType* weight,
                       ProductKind kind) {
  const Dim weight_elements = weight == nullptr ? -1 : weight->elements();
  return [=](SizeEvaluator& sizes) -> absl::StatusOr<std::unique_ptr<PreparedStep>> {
    Product product{views[0].Evaluate(sizes), views[1].Evaluate(sizes), views[2].Evaluate(sizes),
                    epilogue};
    product.may_pack =
        product.right.SizeFrom(0) == sizes.Value(weight_elements) && product.right.is_nested();
    ABSL_RETURN_IF_ERROR(sizes.status());
    constexpr double kProductsPerCycle = 16;
    const int threads =
        ThreadsFor(product.result.SizeFrom(0) * kind.depth(product) / kProductsPerCycle);
    auto call = std::make_unique<LibraryCall>(threads);
    if (product.result.empty()) return call;
    try {
      const ScopedTeamSize team(threads);
      if (product.left.empty() || product.right.empty()) {
        BuildEmptySums(product, kind.bias_axis, *call);
      } else {
        kind.build(product, *call);
      }
      return call;
    } catch (const std::exception& error) {
      return ToStatus(error);
    }
  };
}

}  // namespace kiln
