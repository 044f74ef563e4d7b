// From a step's views to oneDNN's arguments.

#ifndef KILN_RUNTIME_CPU_LIBRARY_OPERANDS_H_
#define KILN_RUNTIME_CPU_LIBRARY_OPERANDS_H_

#include <cstdint>
#include <vector>

#include "oneapi/dnnl/dnnl.hpp"
#include "runtime/cpu/library_call.h"
#include "runtime/cpu/step.h"

namespace kiln {
namespace v1 {
class View;
}

// A v1::View, parsed.
struct View {
  int buffer = 0;
  TensorType type;
  Dim offset;
  std::vector<Dim> strides;

  Window Evaluate(SizeEvaluator& sizes) const;
};

View ReadView(const v1::View& view, int rank, int buffer_count, SizeParser& parser,
              DType dtype = DType::kFloat32);

// Whether oneDNN took the description, with something better than its reference code.
bool IsFast(const dnnl::primitive_desc_base& description);

// The whole team or one thread, as for a loop nest.
int ThreadsFor(double cycles);

// A convolution's options in oneDNN's terms, with an entry for each spatial axis.
struct ConvolutionGeometry {
  ConvolutionGeometry(const v1::ConvolutionStep& step, SizeParser& parser);

  int rank() const { return strides.size() + 2; }

  // A gap is a dilation less one.
  std::vector<int64_t> strides, gaps, before, after;
  int64_t groups;
};

// oneDNN wants the groups as a dimension of their own.
Window SplitGroups(Window filter, int64_t groups);

// Whether an image's channels lie next to each other, and its cells do not.
bool HasChannelsLast(const Window& image);
// A dense image of the window's sizes.
dnnl::memory::desc ImageLayout(const Window& image, bool channels_last);
// Leaves the choice to the primitive.
dnnl::memory::desc AnyLayout(const Window& window);

Window DenseCopy(const Window& operand, LibraryCall& call);
// The operand in the layout that a primitive has chosen.
LibraryCall::Argument InLayout(int role, const dnnl::memory::desc& layout, Window operand,
                               LibraryCall& call);
// Adds a primitive whose argument `role` has that layout, and is to end up in `result`.
void AddPrimitiveInto(const Window& result, int role, const dnnl::memory::desc& layout,
                      const dnnl::primitive_desc_base& description,
                      std::vector<LibraryCall::Argument> arguments, LibraryCall& call);

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_LIBRARY_OPERANDS_H_
