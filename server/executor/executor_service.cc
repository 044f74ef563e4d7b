// A session already costs a process and their number is bounded, so each also gets a thread. That
// keeps its logic sequential, and its large copies off the threads that answer cache hits.

#include "server/executor/executor_service.h"

#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "proto/executor.grpc.pb.h"
#include "runtime/cgroup.h"
#include "server/executor/session.h"
#include "server/observe/observed_call.h"
#include "tensor/target.h"

namespace kiln {
namespace {

using Reactor = grpc::ServerBidiReactor<v1::SessionRequest, v1::SessionResponse>;

// Deletes itself some time after End.
class BlockingStream final : public Reactor, public SessionStream {
 public:
  BlockingStream(grpc::CallbackServerContext* context, Monitor* monitor)
      : context_(context), call_(monitor, context, "Session") {}

  ObservedCall& call() { return call_; }

  const v1::SessionRequest* Read() override {
    read_.Begin();
    StartRead(&request_);
    return read_.Wait() ? &request_ : nullptr;
  }

  // Waits only for the write before, so that the next message is built while this one is sent.
  absl::Status Write(v1::SessionResponse& response) override {
    if (!write_.Wait()) return absl::CancelledError("the client has gone");
    response_.Swap(&response);
    write_.Begin();
    StartWrite(&response_);
    response.Clear();
    return absl::OkStatus();
  }

  bool IsCancelled() const override { return context_->IsCancelled(); }

  void End(const absl::Status& status) {
    write_.Wait();
    Finish(
        call_.End({static_cast<grpc::StatusCode>(status.code()), std::string(status.message())}));
  }

 private:
  // One read or one write at a time.
  class Operation {
   public:
    void Begin() { Set(false, false); }
    void Complete(bool ok) { Set(true, ok); }
    bool Wait() {
      absl::MutexLock lock(mutex_, absl::Condition(&done_));
      return ok_;
    }

   private:
    void Set(bool done, bool ok) {
      absl::MutexLock lock(mutex_);
      done_ = done;
      ok_ = ok;
    }

    absl::Mutex mutex_;
    bool done_ = true;
    bool ok_ = true;
  };

  void OnReadDone(bool ok) override { read_.Complete(ok); }
  void OnWriteDone(bool ok) override { write_.Complete(ok); }
  void OnDone() override { delete this; }

  grpc::CallbackServerContext* const context_;
  ObservedCall call_;
  v1::SessionRequest request_;
  v1::SessionResponse response_;
  Operation read_, write_;
};

class ExecutorService final : public v1::Executor::CallbackService {
 public:
  ExecutorService(ExecutorOptions options, ProgramResolver resolver, Executable program,
                  SessionSlots* slots, Monitor* monitor)
      : options_(options),
        monitor_(*monitor),
        resolver_(std::move(resolver)),
        slots_(*slots),
        program_(std::move(program)),
        budget_(options.memory_bytes, "the server has --executor-memory="),
        cards_(program_, options.cards) {}

  absl::Status CheckNamedCards() {
    if (options_.cards.empty()) return absl::OkStatus();
    const Cards::Offer offer = cards_.List([] { return false; });
    if (offer.notes.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "--devices=", absl::StrJoin(options_.cards, ","), ": ", absl::StrJoin(offer.notes, "; ")));
  }

  grpc::ServerUnaryReactor* ListTargets(grpc::CallbackServerContext* context,
                                        const v1::ListTargetsRequest* request,
                                        v1::ListTargetsResponse* response) override {
    ObservedCall call(&monitor_, context, "ListTargets");
    for (const Target target :
         {Target::kAarch64, Target::kAvx512, Target::kAvx2, Target::kX86_64}) {
      if (HostCanRun(target)) response->add_targets(Name(target));
    }
    // A session is likely to follow, and its process can start while the client compiles.
    EnsureSpare();
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    if (request->cpu_only() || options_.max_sessions == 0) {
      reactor->Finish(call.End(grpc::Status::OK));
      return reactor;
    }
    // The first search for cards takes seconds.
    std::thread([this, context, response, reactor, call = std::move(call)]() mutable {
      const Cards::Offer offer = cards_.List([context] { return context->IsCancelled(); });
      response->mutable_targets()->Add(offer.targets.begin(), offer.targets.end());
      response->mutable_notes()->Add(offer.notes.begin(), offer.notes.end());
      reactor->Finish(call.End(grpc::Status::OK));
    }).detach();
    return reactor;
  }

  Reactor* Session(grpc::CallbackServerContext* context) override {
    auto* stream = new BlockingStream(context, &monitor_);
    if (const absl::Status room = slots_.Take(); !room.ok()) {
      stream->End(room);
      return stream;
    }
    ++monitor_.sessions();
    // The gRPC server waits for every stream to end, and the thread touches nothing after that.
    std::thread([this, stream] {
      const absl::Status status = Serve(*stream);
      Leave();
      stream->End(status);
    }).detach();
    return stream;
  }

 private:
  absl::Status Serve(BlockingStream& stream) {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ExecutorProcess> process, TakeProcess());
    TensorStore store(process->memory(), budget_);
    const absl::Status status =
        ServeSession({stream, *process, store, cards_, resolver_, options_.time_limit,
                      stream.call().work(), monitor_.latencies().launch});
    // The memory must be free before the store offers it to other sessions.
    process.reset();
    return status;
  }

  // The next spare starts only now, so that it never competes with the session that took the last.
  void Leave() {
    EnsureSpare();
    --monitor_.sessions();
    slots_.Return();
  }

  void EnsureSpare() {
    absl::MutexLock lock(mutex_);
    if (options_.max_sessions == 0 || (spare_ && !spare_->HasEnded())) return;
    // A failure is reported to the session that meets it again.
    spare_ = ExecutorProcess::Start(program_).value_or(nullptr);
  }

  absl::StatusOr<std::unique_ptr<ExecutorProcess>> TakeProcess() {
    if (absl::MutexLock lock(mutex_); spare_ && !spare_->HasEnded()) return std::move(spare_);
    return ExecutorProcess::Start(program_);
  }

  const ExecutorOptions options_;
  Monitor& monitor_;
  const ProgramResolver resolver_;
  SessionSlots& slots_;
  const Executable program_;
  MemoryBudget budget_;
  Cards cards_;
  absl::Mutex mutex_;
  std::unique_ptr<ExecutorProcess> spare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

int64_t DefaultExecutorMemory() {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, ReadCgroupLimits().memory_bytes) / 2;
}

absl::StatusOr<std::unique_ptr<grpc::Service>> NewExecutorService(ExecutorOptions options,
                                                                  ProgramResolver resolver,
                                                                  SessionSlots* slots,
                                                                  Monitor* monitor) {
  ABSL_ASSIGN_OR_RETURN(Executable program, Executable::Open(SiblingProgram("kiln-executor")));
  auto service = std::make_unique<ExecutorService>(options, std::move(resolver), std::move(program),
                                                   slots, monitor);
  ABSL_RETURN_IF_ERROR(service->CheckNamedCards());
  return service;
}

}  // namespace kiln
