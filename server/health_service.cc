#include "server/health_service.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/impl/service_type.h"
#include "proto/health.grpc.pb.h"

namespace kiln {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

class Health final : public HealthService, public grpc::Service {
 public:
  explicit Health(bool open_to_strangers) : reads_requests_(!open_to_strangers) {
    Add(0, "/grpc.health.v1.Health/Check", /*watch=*/false);
    Add(1, "/grpc.health.v1.Health/Watch", /*watch=*/true);
  }

  grpc::Service* service() override { return this; }

  void StopServing() override {
    mutex_.lock();
    serving_ = false;
    const std::vector<Call*> watches(watches_.begin(), watches_.end());
    watches_.clear();
    mutex_.unlock();
    for (Call* watch : watches) watch->End(Response::NOT_SERVING);
  }

 private:
  // A watch that has said SERVING waits in `watches_`. Whoever takes it out ends it.
  class Call final : public grpc::ServerBidiReactor<Request, Response> {
   public:
    Call(Health* health, bool watch) : health_(*health), watch_(watch) {
      health_.reads_requests_ ? StartRead(&request_) : Answer();
    }

    void End(Response::ServingStatus status) {
      response_.set_status(status);
      StartWriteAndFinish(&response_, {}, grpc::Status::OK);
    }

   private:
    void OnReadDone(bool ok) override {
      const std::string& name = request_.service();
      if (name.empty() || name == "kiln.v1.Compiler" || name == "kiln.v1.Executor") return Answer();
      watch_ ? End(Response::SERVICE_UNKNOWN) : Finish({grpc::NOT_FOUND, "no such service"});
    }

    void Answer() {
      if (!health_.serving()) return End(Response::NOT_SERVING);
      if (!watch_) return End(Response::SERVING);
      response_.set_status(Response::SERVING);
      StartWrite(&response_);
    }

    void OnWriteDone(bool ok) override {
      health_.mutex_.lock();
      const bool waits = ok && !cancelled_ && health_.serving_;
      if (waits) health_.watches_.insert(this);
      health_.mutex_.unlock();
      if (!waits) ok ? End(Response::NOT_SERVING) : Finish(grpc::Status::CANCELLED);
    }

    void OnCancel() override {
      health_.mutex_.lock();
      cancelled_ = true;
      const bool was_waiting = health_.watches_.erase(this) > 0;
      health_.mutex_.unlock();
      if (was_waiting) Finish(grpc::Status::CANCELLED);
    }

    void OnDone() override { delete this; }

    Health& health_;
    const bool watch_;
    bool cancelled_ = false;
    Request request_;
    Response response_;
  };

  // Both methods are streams here, which looks the same on the wire: of a stream, gRPC reads no
  // message until it is asked to.
  void Add(int index, const char* path, bool watch) {
    using grpc::internal::RpcServiceMethod;
    AddMethod(new RpcServiceMethod(path, RpcServiceMethod::BIDI_STREAMING, nullptr));
    MarkMethodCallback(index, new grpc::internal::CallbackBidiHandler<Request, Response>(
                                  [this, watch](auto*) { return new Call(this, watch); }));
  }

  bool serving() {
    absl::MutexLock lock(mutex_);
    return serving_;
  }

  const bool reads_requests_;
  absl::Mutex mutex_;
  bool serving_ ABSL_GUARDED_BY(mutex_) = true;
  absl::flat_hash_set<Call*> watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<HealthService> HealthService::Create(bool open_to_strangers) {
  return std::make_unique<Health>(open_to_strangers);
}

}  // namespace kiln
