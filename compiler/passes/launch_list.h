#ifndef KILN_COMPILER_PASSES_LAUNCH_LIST_H_
#define KILN_COMPILER_PASSES_LAUNCH_LIST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln {

using BufferId = int32_t;
inline constexpr BufferId kNoBuffer = -1;

// One distinct kernel, ready for a back end.
struct PlannedKernel {
  // Canonical and functional, of primitives only, or one that FindAclnnOp knows.
  Graph body;
  // Digest(body).
  std::string digest;
  // KernelInfo::name.
  std::string name;
};

// One call of a kernel.
struct Launch {
  enum class Kind : uint8_t {
    kFused,  // the planner's, which it may split and pack
    kGiven,  // a Fused or Custom node of the source, which stays exactly one kernel
    kPlain,  // one op that stays unfused, with its constants
  };

  Kind kind = Kind::kFused;
  // Why a plain op is unfused.
  std::string reason;
  // Its symbols are the list's, and its nodes' origins are in the source graph.
  Graph body;
  // One for each of the body's. The body may see a buffer in any shape of the same size.
  std::vector<BufferId> inputs;
  std::vector<BufferId> outputs;
  // The source nodes that it computes, ascending.
  std::vector<NodeId> origins;

  // Set by AssignKernels: a position in LaunchList::kernels, and what its symbols stand for.
  int kernel = -1;
  std::vector<Dim> symbols;
};

// A graph after clustering: kernels on buffers, in an order in which they can run. The buffers are
// the graph's inputs, then results, each of which is an output of one launch. A Reshape between
// kernels has no part here: both sides name the same buffer.
//
// Until UpdateInPlace moves `updates` into the bodies, launches may be reordered as data flow
// allows.
struct LaunchList {
  struct Buffer {
    TensorType type;
    std::string name;
  };
  struct Output {
    // kNoBuffer for a placeholder.
    BufferId buffer;
    TensorType type;
    std::string name;
  };
  // As Graph::Update.
  struct Update {
    BufferId input;
    BufferId value;
  };

  std::string name;
  std::vector<Buffer> buffers;
  int input_count = 0;
  std::vector<Launch> launches;
  std::vector<Output> outputs;
  std::vector<Update> updates;
  std::vector<Graph::Constraint> constraints;

  // Set by AssignKernels.
  std::vector<PlannedKernel> kernels;
  std::vector<std::string> warnings;

  int size() const { return static_cast<int>(launches.size()); }
  int buffer_count() const { return static_cast<int>(buffers.size()); }
  BufferId AddBuffer(TensorType type, std::string buffer_name = "");

  // For each buffer, a position in `launches`, or -1 if there is none.
  std::vector<int> Writers() const;
  std::vector<int> FirstReaders() const;
  std::vector<int> LastReaders() const;
};

// A node for a body's input.
Node InputNode(TensorType type, std::string name = "");

}  // namespace kiln

#endif  // KILN_COMPILER_PASSES_LAUNCH_LIST_H_
