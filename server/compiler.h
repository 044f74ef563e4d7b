#ifndef KILN_SERVER_COMPILER_H_
#define KILN_SERVER_COMPILER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "server/admission.h"
#include "server/cache/cache.h"
#include "server/flights.h"
#include "server/keys.h"
#include "server/observe/latency.h"
#include "server/task.h"
#include "server/worker_pool.h"

namespace kiln {
namespace worker {
class Job;
}

inline constexpr int kMaxFlagsBytes = 64 << 10;

// Turns requests into cache lookups and workers' jobs, so that nothing is made twice, here or by a
// replica that shares the cache. It never reads a graph itself. What this machine's cache can
// answer is answered without waiting. Thread-safe.
class Compiler {
 public:
  struct Source {
    // In the order of worker::Job::Format.
    enum class Format : uint8_t { kProto, kText, kKernelInfo };

    // The client's claim. It is only ever used to look up, never to store.
    std::optional<Key> digest;
    // Absent if there is no content.
    std::optional<Format> format;
    std::string content;
  };

  // In the order of v1::CacheOutcome.
  enum class Outcome : uint8_t { kHit = 1, kMiss, kJoined };

  // Holding this keeps its records alive, whatever the cache evicts.
  struct Program {
    Key key;
    // A Record::Plan.
    RecordPtr plan;
    // A Record::Kernel, and how it was come by, for each kernel of the plan.
    std::vector<RecordPtr> kernels;
    std::vector<Outcome> outcomes;
    Outcome plan_outcome = Outcome::kHit;

    std::vector<Key> kernel_keys() const;
    std::string_view target() const;
    // A v1::Program without its graph, and a v1::Kernel.
    std::string_view serialized_program() const;
    std::string_view serialized_kernel(int index) const;
    // How long workers once took for the parts that this request did not cause to be made.
    absl::Duration time_saved() const;
  };

  // In the order of worker::Job::Kind.
  enum class Description : uint8_t { kInfo = 2, kListing, kSource, kIr = 6 };

  // One record, from the cache or from a worker.
  struct Obtained {
    // An error here may pass, unlike a Record::Failure.
    absl::StatusOr<RecordPtr> record;
    Outcome outcome = Outcome::kHit;

    // Either kind of error.
    absl::Status status() const;
  };

  struct Counters {
    std::atomic<int64_t> program_hits;
    // Of the workers, for each plan and each kernel that they made.
    Latency plans, compiles;
  };

  // All three must outlive the compiler and its tasks.
  Compiler(Cache* cache, WorkerPool* workers, Admission* admission)
      : cache_(*cache), workers_(*workers), admission_(*admission) {}

  // The Ascend toolchain as it is now. Its files are read only if they have changed.
  Task<absl::StatusOr<ToolchainIdentity>> IdentifyToolchain(Flow flow);

  // NotFound if there is no content and the digest's program is not cached.
  Task<absl::StatusOr<Program>> Compile(Source source, Settings settings, Flow flow);

  // A program that was compiled before, with today's toolchain if it needs one, or NotFound.
  // Evicted kernels are compiled again.
  Task<absl::StatusOr<Program>> Load(Key program, Flow flow = NewFlow());

  // A Record::text about each Record::Kernel, given the key that it is stored under.
  Task<std::vector<Obtained>> Describe(std::vector<Key> keys, std::vector<RecordPtr> kernels,
                                       Description what, Flow flow);

  const Counters& counters() const { return counters_; }

 private:
  using JobAt = absl::AnyInvocable<worker::Job(int index) const>;

  enum class Reach : uint8_t { kThisMachine, kAllReplicas };

  // The first looks only on this machine, and so never waits.
  RecordPtr FindPlan(const Key& key);
  Task<RecordPtr> FetchPlan(Key key);
  Task<absl::StatusOr<Program>> Complete(Key key, RecordPtr plan, std::string toolchain_stamp,
                                         Flow flow);
  Task<absl::StatusOr<Program>> Build(Key source_key, Source source, Settings settings, Flow flow);
  Task<absl::StatusOr<Program>> PlanUntilAccepted(Key source_key, worker::Job job,
                                                  Settings settings, Flow flow);
  Task<std::vector<Obtained>> ObtainKernels(RecordPtr plan, std::string toolchain_stamp, Flow flow);
  Task<std::vector<Obtained>> Obtain(std::vector<Key> keys, JobAt job_at, Reach reach, Flow flow);
  // The claim is empty unless the shared tier has a say. It holds the lease while the job runs.
  Task<Obtained> Make(Key key, worker::Job job, Task<Turn> claim, Flow flow);
  Task<Obtained> AskWorker(std::string job, Flow flow);

  Cache& cache_;
  WorkerPool& workers_;
  Admission& admission_;
  Flights<absl::StatusOr<Program>> builds_;
  Flights<Obtained> jobs_;
  Counters counters_;
};

}  // namespace kiln

#endif  // KILN_SERVER_COMPILER_H_
