#ifndef KILN_CLIENT_CLIENT_H_
#define KILN_CLIENT_CLIENT_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client/connection.h"
#include "compiler/frontend/load.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/graph.h"
#include "tensor/target.h"

namespace kiln {
namespace v1 {
class Kernel;
class Program;
class Stats;
}  // namespace v1

// Which parts of each kernel to fetch.
struct KernelParts {
  bool code = false;
  bool info = false;
  bool listing = false;
  bool source = false;
};

struct CompileOptions {
  // "cpu" is this machine's CPU. For an executor's, pass the exact target that it offers.
  std::string target = "cpu";
  // In the form of MindSpore's graph_kernel_flags.
  std::string flags;
  KernelParts parts;
  // Whether to fetch v1::Program::graph, which is not needed to run the program.
  bool with_graph = false;
  // If false, an Ascend target needs no toolchain, and its kernels have every part but code.
  bool with_binaries = true;
  // For the whole call, with its retries.
  absl::Duration timeout = absl::InfiniteDuration();
  CancelCheck cancelled;
};

// As ParseTarget, but "cpu" is this machine's.
absl::StatusOr<Target> ResolveTarget(std::string_view name);

enum class CacheOutcome { kHit, kMiss, kJoined };

// "hit", "miss" or "joined".
std::string_view Name(CacheOutcome outcome);

struct CompiledKernel {
  // A label. The kernel of a kernel-info file keeps the name that the file gives it.
  std::string name;
  std::string key;
  CacheOutcome cache = CacheOutcome::kHit;
  // These are set if they were asked for. Only kernels for Ascend have a source.
  std::shared_ptr<const v1::Kernel> code;
  std::string info;
  std::string listing;
  std::string source;
};

struct CompiledProgram {
  // The executor loads the program by this.
  std::string key;
  // It holds no names. Its inputs and outputs are those of `model.graph`, in the same order.
  std::shared_ptr<const v1::Program> program;
  // In the order of program->kernels().
  std::vector<CompiledKernel> kernels;
  // The request's, then the program's.
  std::vector<std::string> warnings;

  // What was compiled, with the user's names. Its graph is the functional form of the one given.
  Model model;
  // Maps the program's origins and symbols back to the nodes and symbols of `model.graph`.
  Canonical canonical;
  // With this, a server that lacks the program can make it again.
  std::string flags;
};

// A client of a Kiln server or cluster. Its calls are retried as Connection says. Thread-safe.
class Client {
 public:
  // Starts an embedded server if need be. A remote server is not contacted until the first call.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const Connection::Options& options = {});

  // Loads and compiles a file. Errors start with its path.
  absl::StatusOr<CompiledProgram> CompileFile(const std::string& path,
                                              const CompileOptions& options = {});
  // Errors name the node, as the model knows it, and the cause.
  absl::StatusOr<CompiledProgram> Compile(Model model, const CompileOptions& options = {});

  // Fetches cached kernels, in the order of the keys and without names. NotFound if any is gone.
  absl::StatusOr<std::vector<CompiledKernel>> GetKernels(absl::Span<const std::string> keys,
                                                         KernelParts parts);
  // The same for a program's kernels, which are compiled again if the server lacks them.
  absl::StatusOr<std::vector<CompiledKernel>> GetKernelsOf(const CompiledProgram& program,
                                                           KernelParts parts);
  // Those of one replica.
  absl::StatusOr<v1::Stats> GetStats(CancelCheck cancelled = nullptr);

  // For the server's other services.
  Connection& connection() { return *connection_; }

 private:
  explicit Client(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::unique_ptr<Connection> connection_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_CLIENT_H_
