#ifndef KILN_SERVER_COMPILE_HANDLER_H_
#define KILN_SERVER_COMPILE_HANDLER_H_

#include <atomic>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "server/admission.h"
#include "server/cache/cache.h"
#include "server/compiler.h"
#include "server/observe/monitor.h"
#include "server/task.h"
#include "server/wire_message.h"
#include "server/worker_pool.h"

namespace kiln {
namespace unparsed {
class CompileRequest;
}
namespace v1 {
class GetKernelsRequest;
class Stats;
}  // namespace v1

// What the methods of kiln.v1.Compiler mean, apart from how gRPC carries them. Thread-safe.
class CompileHandler {
 public:
  struct Options {
    Cache::Options cache;
    Admission::Options queue;
    WorkerPool::Options workers;
    int64_t max_graph_bytes = 256 << 20;
  };

  struct Reply {
    WireMessage message;
    Work work;
  };

  CompileHandler(Executable worker_program, const Options& options, Monitor* monitor);
  // No call may be under way. Stores what has been compiled.
  ~CompileHandler();

  // These give a v1::CompileResponse and a v1::GetKernelsResponse.
  Task<absl::StatusOr<Reply>> Compile(unparsed::CompileRequest request, Flow flow);
  Task<absl::StatusOr<Reply>> GetKernels(v1::GetKernelsRequest request, Flow flow);
  void GetStats(v1::Stats& stats);

  Cache& cache() { return cache_; }
  Compiler& compiler() { return compiler_; }
  int64_t queued_graphs() const { return admission_.graphs(); }
  WorkerPool& workers() { return workers_; }
  Monitor& monitor() { return monitor_; }

 private:
  struct Batch;

  Task<Reply> CompileOne(absl::StatusOr<Compiler::Source> source,
                         std::shared_ptr<const Batch> batch);
  Work Count(const absl::StatusOr<Compiler::Program>& program);

  const absl::Time start_ = absl::Now();
  const int64_t max_graph_bytes_;
  std::atomic<int64_t> graphs_, errors_, hits_, misses_, joins_, saved_micros_;
  Monitor& monitor_;

  Cache cache_;
  Admission admission_;
  WorkerPool workers_;
  Compiler compiler_;
};

}  // namespace kiln

#endif  // KILN_SERVER_COMPILE_HANDLER_H_
