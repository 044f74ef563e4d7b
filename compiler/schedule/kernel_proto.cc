#include "compiler/schedule/kernel_proto.h"

#include <string>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "compiler/ir/canonical.h"
#include "proto/kernel.pb.h"
#include "tensor/tensor_proto.h"

namespace kiln::schedule {
namespace {

// The protos' enumerators are the attribute's values in capitals.
std::string ReductionName(const LibraryCall& call) {
  return absl::AsciiStrToUpper(call.attributes.Text("reduction"));
}

void WriteGeometry(const LibraryCall& call, v1::ConvolutionStep& convolution) {
  for (int64_t n : call.attributes.Ints("stride")) convolution.add_strides(n);
  for (int64_t n : call.attributes.Ints("dilation")) convolution.add_dilations(n);
  for (int64_t n : call.attributes.Ints("pad_list")) convolution.add_padding(n);
  convolution.set_groups(call.attributes.Int("group"));
}

class KernelWriter {
 public:
  KernelWriter(const Schedule& schedule, v1::Kernel& kernel)
      : schedule_(schedule), slots_(BufferSlots(schedule)), kernel_(kernel) {}

  absl::Status Write(const Graph& body, std::span<const EmittedNest> nests) {
    for (NodeId id = 0; id < body.input_count; ++id) {
      ToProto(body[id].type.tensor, kernel_.add_inputs());
    }
    for (const Graph::Output& output : body.outputs) {
      ToProto(body[output.value].type.tensor, kernel_.add_outputs());
    }
    for (const Graph::Update& update : body.updates) kernel_.add_updated_inputs(update.input);
    for (int i = 0; i < slots_.size(); ++i) {
      const Buffer& buffer = schedule_.buffers[i];
      if (buffer.kind != Buffer::Kind::kTemporary || slots_[i] < 0) continue;
      v1::Temporary& temporary = *kernel_.add_temporaries();
      temporary.set_bytes(Size(buffer.bytes));
      temporary.set_first_use(buffer.first_use);
      temporary.set_last_use(buffer.last_use);
    }
    auto emitted = nests.begin();
    for (const Step& step : schedule_.steps) {
      if (const auto* nest = std::get_if<LoopNest>(&step)) {
        v1::Step& proto = *kernel_.add_steps();
        nest->tile ? WriteNest(*nest, *emitted, *proto.mutable_device_function())
                   : WriteNest(*nest, *emitted, *proto.mutable_loop_nest());
        ++emitted;
      } else {
        WriteCall(std::get<LibraryCall>(step), *kernel_.add_steps());
      }
    }
    // A launch binds all of the body's symbols, even one that the schedule has no use for.
    kernel_.set_symbol_count(Canonicalize(body).source_symbols.size());
    return valid_ ? absl::OkStatus()
                  : absl::UnimplementedError("the kernel's sizes are too large or too intricate");
  }

 private:
  std::string Size(const Dim& size) {
    valid_ &= size.is_valid();
    return size.ToString();
  }

  void WriteNest(const LoopNest& nest, const EmittedNest& emitted, v1::LoopNestStep& step) {
    step.set_entry(emitted.entry);
    step.set_items(Size(nest.Items()));
    step.set_cycles(Size(nest.cycles));
    step.set_scratch_bytes(Size(nest.scratch_bytes));
    for (const Dim& argument : emitted.arguments) step.add_arguments(Size(argument));
  }

  void WriteNest(const LoopNest& nest, const EmittedNest& emitted, v1::DeviceFunctionStep& step) {
    step.set_binary(emitted.entry);
    step.set_function(emitted.function);
    step.set_items(Size(nest.Items()));
    for (int buffer : emitted.buffers) step.add_buffers(slots_[buffer]);
    for (const Dim& argument : emitted.arguments) step.add_arguments(Size(argument));
  }

  void WriteView(const StridedView& view, v1::View* proto) {
    proto->set_buffer(slots_[view.buffer]);
    ToProto(view.type, proto->mutable_type());
    proto->set_offset(Size(view.index.offset));
    for (const Dim& stride : view.index.strides) proto->add_strides(Size(stride));
  }

  // GatherV2 takes whole slices for a list of indices, and Gather one element for each index.
  void WriteGather(const LibraryCall& call, v1::AclnnStep& step) {
    step.set_name(call.operands[1].type.rank() == 1 ? "aclnnGatherV2" : "aclnnGather");
    WriteView(call.operands[0], step.add_arguments()->mutable_input());
    step.add_arguments()->set_integer(call.attributes.Int("axis"));
    WriteView(call.operands[1], step.add_arguments()->mutable_input());
    WriteView(call.result, step.add_arguments()->mutable_output());
  }

  void WriteScatter(const LibraryCall& call, v1::ScatterStep& step) {
    v1::ScatterStep::Reduction reduction;
    CHECK(v1::ScatterStep::Reduction_Parse(ReductionName(call), &reduction));
    step.set_reduction(reduction);
    WriteView(call.operands.size() == 3 ? call.operands[0] : call.result, step.mutable_initial());
    WriteView(call.operands.end()[-2], step.mutable_indices());
    WriteView(call.operands.back(), step.mutable_updates());
    WriteView(call.result, step.mutable_result());
  }

  void WriteCumSum(const LibraryCall& call, v1::CumSumStep& step) {
    WriteView(call.operands[0], step.mutable_input());
    WriteView(call.result, step.mutable_result());
    step.set_exclusive(call.attributes.Bool("exclusive"));
    step.set_reverse(call.attributes.Bool("reverse"));
  }

  void WritePooling(const LibraryCall& call, v1::PoolingStep& step) {
    v1::PoolingStep::Reduction reduction;
    CHECK(v1::PoolingStep::Reduction_Parse(ReductionName(call), &reduction));
    step.set_reduction(reduction);
    const bool is_gradient = call.op == Op::kPoolGrad;
    if (!is_gradient || call.operands.size() == 2) {
      WriteView(call.operands.back(), step.mutable_image());
    }
    WriteView(is_gradient ? call.operands[0] : call.result, step.mutable_pooled());
    if (is_gradient) WriteView(call.result, step.mutable_image_gradient());
    for (int64_t n : call.attributes.Ints("kernel_size")) step.add_window(n);
    for (int64_t n : call.attributes.Ints("strides")) step.add_strides(n);
    for (int64_t n : call.attributes.Ints("dilation")) step.add_dilations(n);
    for (const Dim& head : call.attributes.Dims("head")) step.add_head(Size(head));
  }

  void WriteConvolutionGradient(const LibraryCall& call, v1::ConvolutionGradientStep& step) {
    const bool of_filter = call.op == Op::kConv2DBackpropFilter;
    step.set_of_filter(of_filter);
    v1::ConvolutionStep& convolution = *step.mutable_convolution();
    WriteView(of_filter ? call.operands[1] : call.result, convolution.mutable_input());
    WriteView(of_filter ? call.result : call.operands[1], convolution.mutable_filter());
    WriteView(call.operands[0], convolution.mutable_result());
    WriteGeometry(call, convolution);
  }

  template <typename Product>
  void WriteEpilogue(const LibraryCall& call, Product& step) {
    const auto [has_bias, has_residual, relu] = call.epilogue;
    if (has_bias) step.mutable_epilogue()->set_bias(slots_[call.operands[2].buffer]);
    if (has_residual) step.mutable_epilogue()->set_residual(slots_[call.operands.back().buffer]);
    if (relu) step.mutable_epilogue()->set_relu(true);
  }

  void WriteCall(const LibraryCall& call, v1::Step& step) {
    if (call.op == Op::kGather) return WriteGather(call, *step.mutable_aclnn());
    if (call.op == Op::kScatter) return WriteScatter(call, *step.mutable_scatter());
    if (call.op == Op::kCumSum) return WriteCumSum(call, *step.mutable_cum_sum());
    if (IsPooling(call.op)) return WritePooling(call, *step.mutable_pooling());
    if (IsConvolution(call.op) && call.op != Op::kConv2D) {
      return WriteConvolutionGradient(call, *step.mutable_convolution_gradient());
    }
    if (call.op == Op::kMatMul) {
      v1::MatMulStep& product = *step.mutable_mat_mul();
      WriteView(call.operands[0], product.mutable_left());
      WriteView(call.operands[1], product.mutable_right());
      WriteEpilogue(call, product);
      return WriteView(call.result, product.mutable_result());
    }
    v1::ConvolutionStep& convolution = *step.mutable_convolution();
    WriteView(call.operands[0], convolution.mutable_input());
    WriteView(call.operands[1], convolution.mutable_filter());
    WriteView(call.result, convolution.mutable_result());
    WriteEpilogue(call, convolution);
    WriteGeometry(call, convolution);
  }

  const Schedule& schedule_;
  const std::vector<int> slots_;
  v1::Kernel& kernel_;
  bool valid_ = true;
};

}  // namespace

std::vector<int> BufferSlots(const Schedule& schedule) {
  std::vector<int> slots;
  int next = 0;
  for (const Buffer& buffer : schedule.buffers) {
    const bool is_passed = buffer.kind == Buffer::Kind::kArgument ||
                           (buffer.kind == Buffer::Kind::kTemporary && buffer.first_use >= 0);
    slots.push_back(is_passed ? next++ : -1);
  }
  for (int i = 0; i < slots.size(); ++i) {
    const Buffer& buffer = schedule.buffers[i];
    if (buffer.kind == Buffer::Kind::kConstant && buffer.first_use >= 0) slots[i] = next++;
  }
  return slots;
}

absl::Status DescribeKernel(const Graph& body, const Schedule& schedule,
                            std::span<const EmittedNest> nests, v1::Kernel* kernel) {
  return KernelWriter(schedule, *kernel).Write(body, nests);
}

}  // namespace kiln::schedule
