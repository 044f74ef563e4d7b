#include "server/compiler_service.h"

#include <atomic>
#include <climits>
#include <utility>

#include "absl/hash/hash.h"
#include "proto/compiler.grpc.pb.h"
#include "server/observe/observed_call.h"
#include "server/replies.h"
#include "server/unparsed_request.pb.h"

namespace kiln {
namespace {

using Reply = absl::StatusOr<CompileHandler::Reply>;
using Answer = Task<Reply>;

grpc::Status Deliver(const Reply& answer, grpc::ByteBuffer* response, Work& work) {
  if (!answer.ok()) {
    return {static_cast<grpc::StatusCode>(answer.status().code()),
            Printable(answer.status().message())};
  }
  work = answer->work;
  if (answer->message.size() >= INT_MAX) {
    return {grpc::RESOURCE_EXHAUSTED,
            "the reply would pass Protobuf's limit of 2 GiB a message: ask for less at once"};
  }
  answer->message.ToByteBuffer().Swap(response);
  return grpc::Status::OK;
}

// A call whose answer is not there yet. When it ends, however it ends, it drops the answer's task.
class WaitingCall : public grpc::ServerUnaryReactor {
 public:
  WaitingCall(Answer answer, grpc::ByteBuffer* response, ObservedCall call)
      : call_(std::move(call)), waiter_(FinishWith(std::move(answer), response, finished_)) {
    waiter_.Start();
  }

  void OnCancel() override {
    if (!finished_->exchange(true)) Finish(call_.End(grpc::Status::CANCELLED));
  }
  void OnDone() override { delete this; }

 private:
  // If the cancellation wins, the call may be gone by the time this resumes; `finished` is not.
  Task<bool> FinishWith(Answer answer, grpc::ByteBuffer* response,
                        std::shared_ptr<std::atomic<bool>> finished) {
    const Reply& result = co_await answer;
    if (!finished->exchange(true)) Finish(call_.End(Deliver(result, response, call_.work())));
    co_return true;
  }

  ObservedCall call_;
  const std::shared_ptr<std::atomic<bool>> finished_ = std::make_shared<std::atomic<bool>>();
  const Task<bool> waiter_;
};

grpc::ServerUnaryReactor* Finish(grpc::CallbackServerContext* context, const grpc::Status& status) {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(status);
  return reactor;
}

// A connection that names no job is a job of its own.
uint64_t JobOf(const grpc::CallbackServerContext& context) {
  const auto job = context.client_metadata().find("kiln-job");
  if (job == context.client_metadata().end()) return absl::HashOf(context.peer());
  return absl::HashOf(std::string_view(job->second.data(), job->second.size()));
}

template <typename Request>
grpc::ServerUnaryReactor* Respond(grpc::CallbackServerContext* context,
                                  const grpc::ByteBuffer* bytes, grpc::ByteBuffer* response,
                                  CompileHandler& handler, std::string_view name,
                                  Answer (CompileHandler::*method)(Request, Flow)) {
  ObservedCall call(&handler.monitor(), context, name);
  Request request;
  // Parsing frees the bytes, which gRPC would otherwise hold for as long as the call waits.
  auto* consumed = const_cast<grpc::ByteBuffer*>(bytes);
  if (!grpc::SerializationTraits<Request>::Deserialize(consumed, &request).ok()) {
    return Finish(context,
                  call.End({grpc::INVALID_ARGUMENT, "the request is not a valid message"}));
  }
  Answer answer = (handler.*method)(std::move(request), NewFlow(JobOf(*context)));
  answer.Start();
  if (const auto* result = answer.result()) {
    return Finish(context, call.End(Deliver(*result, response, call.work())));
  }
  return new WaitingCall(std::move(answer), response, std::move(call));
}

class CompilerService : public v1::Compiler::WithRawCallbackMethod_Compile<
                            v1::Compiler::WithRawCallbackMethod_GetKernels<
                                v1::Compiler::WithCallbackMethod_GetStats<v1::Compiler::Service>>> {
 public:
  explicit CompilerService(CompileHandler* handler) : handler_(*handler) {}

 private:
  grpc::ServerUnaryReactor* Compile(grpc::CallbackServerContext* context,
                                    const grpc::ByteBuffer* request,
                                    grpc::ByteBuffer* response) override {
    return Respond(context, request, response, handler_, "Compile", &CompileHandler::Compile);
  }

  grpc::ServerUnaryReactor* GetKernels(grpc::CallbackServerContext* context,
                                       const grpc::ByteBuffer* request,
                                       grpc::ByteBuffer* response) override {
    return Respond(context, request, response, handler_, "GetKernels", &CompileHandler::GetKernels);
  }

  grpc::ServerUnaryReactor* GetStats(grpc::CallbackServerContext* context,
                                     const v1::GetStatsRequest* request,
                                     v1::Stats* stats) override {
    ObservedCall call(&handler_.monitor(), context, "GetStats");
    handler_.GetStats(*stats);
    return Finish(context, call.End(grpc::Status::OK));
  }

  CompileHandler& handler_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewCompilerService(CompileHandler* handler) {
  return std::make_unique<CompilerService>(handler);
}

}  // namespace kiln
