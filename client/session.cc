#include "client/session.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/debugging/leak_check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/attempt.h"
#include "client/compile_call.h"
#include "client/user_names.h"
#include "proto/executor.grpc.pb.h"
#include "tensor/target.h"
#include "tensor/tensor_chunks.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

using Chunks = google::protobuf::RepeatedPtrField<v1::TensorChunk>;

absl::Status BadAnswer() { return absl::DataLossError("the executor's answer is malformed"); }

// Puts tensors together from their chunks.
class ChunkReader {
 public:
  absl::Status Read(const Chunks& chunks) {
    for (const v1::TensorChunk& chunk : chunks) {
      Tensor& tensor = tensors_[chunk.index()];
      int64_t& missing = missing_[chunk.index()];
      if (chunk.has_type()) {
        ABSL_ASSIGN_OR_RETURN(TensorType type, FromProto(chunk.type()));
        ABSL_ASSIGN_OR_RETURN(tensor, Tensor::Allocate(std::move(type)));
        missing = tensor.byte_size();
      }
      if (chunk.data().size() > missing) return BadAnswer();
      CopyChunk(chunk.data(), tensor.data() + tensor.byte_size() - missing);
      missing -= chunk.data().size();
    }
    return absl::OkStatus();
  }

  // By index.
  absl::StatusOr<std::map<int, Tensor>> Finish() {
    if (std::ranges::any_of(missing_, [](auto& entry) { return entry.second > 0; }))
      return BadAnswer();
    return std::move(tensors_);
  }

 private:
  std::map<int, Tensor> tensors_;
  std::map<int, int64_t> missing_;
};

absl::StatusOr<v1::ListTargetsResponse> ListTargets(Connection& connection, bool cpu_only,
                                                    absl::Duration timeout,
                                                    const CancelCheck& cancelled = nullptr) {
  v1::ListTargetsRequest request;
  request.set_cpu_only(cpu_only);
  v1::ListTargetsResponse response;
  ABSL_RETURN_IF_ERROR(connection.Retry(
      {.deadline = absl::Now() + timeout, .cancelled = cancelled, .may_fall_back = true},
      [&](Attempt& attempt) {
        return attempt.Call(&v1::Executor::Stub::AsyncListTargets, request, &response);
      }));
  return response;
}

}  // namespace

absl::StatusOr<ExecutorTargets> ListExecutorTargets(Connection& connection) {
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        ListTargets(connection, /*cpu_only=*/false, absl::InfiniteDuration()));
  return ExecutorTargets{{response.targets().begin(), response.targets().end()},
                         {response.notes().begin(), response.notes().end()}};
}

absl::StatusOr<std::string> ChooseExecutorTarget(Connection& connection, std::string_view target,
                                                 absl::Duration timeout,
                                                 const CancelCheck& cancelled) {
  const bool any_cpu = absl::EqualsIgnoreCase(target, "cpu");
  if (!any_cpu) ABSL_RETURN_IF_ERROR(ParseTarget(target).status());
  const bool cpu_only = absl::StartsWithIgnoreCase(target, "cpu");
  ABSL_ASSIGN_OR_RETURN(const auto response, ListTargets(connection, cpu_only, timeout, cancelled));
  for (const std::string& offered : response.targets()) {
    if (any_cpu ? offered.starts_with("cpu") : absl::EqualsIgnoreCase(offered, target))
      return offered;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "the executor cannot run ", target, "; it offers ", absl::StrJoin(response.targets(), ", "),
      response.notes().empty() ? "" : "; ", absl::StrJoin(response.notes(), "; ")));
}

class Session::Stream {
 public:
  explicit Stream(const Attempt& attempt)
      : attempt_(attempt),
        pending_(&attempt_),
        call_(v1::Executor::Stub(attempt.channel)
                  .AsyncSession(pending_.context(), pending_.queue(), this)) {
    pending_.Await();
  }

  // Waits for the server, so that the session's memory and its place are free on return.
  ~Stream() {
    if (!ending_.ok()) return;
    attempt_.options.cancelled = nullptr;
    call_->WritesDone(this);
    pending_.Await();
    End().IgnoreError();
  }

  // Tells `attempt` how that went. Nothing has run yet, so it is safe to try elsewhere.
  absl::Status Load(const v1::SessionRequest& request, Attempt& attempt) {
    absl::Status status = Send(request);
    if (status.ok()) status = Receive().status();
    attempt.was_connected = std::exchange(attempt_.was_connected, true);
    attempt.too_slow_to_connect = attempt_.too_slow_to_connect;
    attempt.another_may_do = absl::IsResourceExhausted(status);
    is_loaded_ = status.ok();
    return status;
  }

  // Whether this is the child of a fork, to which the stream does not belong.
  bool is_inherited() const { return process_ != getpid(); }

  absl::Status Send(const v1::SessionRequest& request) {
    if (is_inherited()) {
      return absl::FailedPreconditionError(
          "a session belongs to the process that opened it: after a fork, open another");
    }
    ABSL_RETURN_IF_ERROR(ending_);
    call_->Write(request, this);
    return pending_.Await() ? absl::OkStatus() : End();
  }

  // The response is valid until the next call.
  absl::StatusOr<const v1::SessionResponse*> Receive() {
    if (!Read()) return End();
    if (!response_.has_error()) return &response_;
    return absl::Status(static_cast<absl::StatusCode>(response_.error().code()),
                        response_.error().message());
  }

  // Sends whole messages, and keeps the rest to travel with the next launch.
  absl::Status Upload(int input, const Tensor& tensor) {
    ABSL_RETURN_IF_ERROR(ending_);
    Chunks& chunks = *upload_.mutable_upload()->mutable_inputs();
    return writer_.Write(
        input, tensor, [&] { return chunks.Add(); },
        [&] {
          const absl::Status status = Send(upload_);
          chunks.Clear();
          return status;
        });
  }

  void MoveUnsentChunks(Chunks& chunks) {
    chunks.Swap(upload_.mutable_upload()->mutable_inputs());
    writer_ = {};
  }

  void Cancel() {
    if (!is_inherited()) pending_.Cancel();
  }

 private:
  bool Read() {
    call_->Read(&response_, this);
    return pending_.Await();
  }

  absl::Status End() {
    while (Read()) {
    }
    grpc::Status status;
    call_->Finish(&status, this);
    pending_.Await();
    ending_ = pending_.Explain(status);
    ending_.Update(absl::UnavailableError("the server ended the session"));
    if (is_loaded_ && absl::IsUnavailable(ending_)) {
      ending_ = absl::UnavailableError(absl::StrCat(
          ending_.message(), "; the session and its tensors are gone; nothing was retried"));
    }
    ending_ = attempt_.WithRequestId(ending_);
    return ending_;
  }

  const pid_t process_ = getpid();
  Attempt attempt_;
  PendingCall pending_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::SessionRequest, v1::SessionResponse>> call_;
  bool is_loaded_ = false;
  // OK while the stream is open.
  absl::Status ending_;
  ChunkWriter writer_;
  v1::SessionRequest upload_;
  v1::SessionResponse response_;
};

Session::Session(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

Session::~Session() {
  if (stream_->is_inherited()) absl::IgnoreLeak(stream_.release());
}

absl::StatusOr<std::unique_ptr<Session>> Session::Open(Connection& connection,
                                                       const CompiledProgram& program,
                                                       CancelCheck cancelled) {
  const UserNames names = UserNamesOf(program);
  v1::SessionRequest request;
  request.mutable_load()->set_key(program.key);
  request.mutable_load()->set_weight_count(program.model.weights.size());
  request.mutable_load()->mutable_input_names()->Add(names.inputs.begin(), names.inputs.end());
  request.mutable_load()->mutable_symbol_names()->Add(names.symbols.begin(), names.symbols.end());
  std::unique_ptr<Stream> stream;
  const auto load = [&](Attempt& attempt) {
    stream = std::make_unique<Stream>(attempt);
    return stream->Load(request, attempt);
  };
  ABSL_RETURN_IF_ERROR(connection.Retry(
      {.cancelled = std::move(cancelled), .may_fall_back = true}, [&](Attempt& attempt) {
        const absl::Status status = load(attempt);
        if (!absl::IsNotFound(status) || program.program == nullptr) return status;
        const absl::Status remade = RequestAgain(attempt, program, {}).status();
        return remade.ok() ? load(attempt) : remade;
      }));
  std::unique_ptr<Session> session(new Session(std::move(stream)));

  int input = session->first_weight_ = program.model.user_input_count();
  for (const Weight& weight : program.model.weights) {
    session->weight_types_.push_back(weight.type());
    ABSL_ASSIGN_OR_RETURN(const Tensor value, weight.Dense());
    ABSL_RETURN_IF_ERROR(session->Upload(input++, value));
  }
  return session;
}

absl::StatusOr<Session::Needs> Session::Prepare(std::span<const TensorType> inputs) {
  v1::SessionRequest request;
  v1::SessionRequest::Prepare& prepare = *request.mutable_prepare();
  for (const TensorType& type : inputs) ToProto(type, prepare.add_inputs());
  for (const TensorType& type : weight_types_) ToProto(type, prepare.add_inputs());
  ABSL_RETURN_IF_ERROR(stream_->Send(request));
  ABSL_ASSIGN_OR_RETURN(const v1::SessionResponse* response, stream_->Receive());
  Needs needs{.workspace_bytes = response->prepared().workspace_bytes()};
  for (const v1::TensorType& type : response->prepared().outputs()) {
    ABSL_ASSIGN_OR_RETURN(needs.outputs.emplace_back(), FromProto(type));
  }
  return needs;
}

absl::Status Session::Upload(int input, const Tensor& tensor) {
  return stream_->Upload(input, tensor);
}

absl::StatusOr<Session::Results> Session::Launch(int repeat, Download download) {
  v1::SessionRequest request;
  v1::SessionRequest::Launch& launch = *request.mutable_launch();
  launch.set_repeat(repeat);
  launch.set_download(static_cast<v1::SessionRequest::Launch::Download>(download));
  stream_->MoveUnsentChunks(*launch.mutable_inputs());
  return Exchange(request);
}

absl::StatusOr<Tensor> Session::ReadWeight(int index) {
  if (static_cast<size_t>(index) >= weight_types_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there is no weight ", index));
  }
  v1::SessionRequest request;
  stream_->MoveUnsentChunks(*request.mutable_upload()->mutable_inputs());
  ABSL_RETURN_IF_ERROR(stream_->Send(request));
  request.mutable_read()->set_input(first_weight_ + index);
  ABSL_ASSIGN_OR_RETURN(const Results results, Exchange(request));
  if (results.updated_inputs.size() != 1) return BadAnswer();
  return results.updated_inputs.begin()->second;
}

absl::StatusOr<Session::Results> Session::Exchange(const v1::SessionRequest& request) {
  ABSL_RETURN_IF_ERROR(stream_->Send(request));

  // After a failure here the answer is still read to its end, so that the session stays in step.
  absl::Status status;
  ChunkReader outputs, updated_inputs;
  const v1::SessionResponse* response;
  do {
    ABSL_ASSIGN_OR_RETURN(response, stream_->Receive());
    status.Update(outputs.Read(response->launched().outputs()));
    status.Update(updated_inputs.Read(response->launched().updated_inputs()));
  } while (!response->launched().has_timing());
  ABSL_RETURN_IF_ERROR(status);

  const v1::SessionResponse::Timing& timing = response->launched().timing();
  Results results{.min = absl::Nanoseconds(timing.min_nanos()),
                  .median = absl::Nanoseconds(timing.median_nanos()),
                  .max = absl::Nanoseconds(timing.max_nanos())};
  ABSL_ASSIGN_OR_RETURN(results.updated_inputs, updated_inputs.Finish());
  ABSL_ASSIGN_OR_RETURN(auto by_index, outputs.Finish());
  for (auto& [index, tensor] : by_index) results.outputs.push_back(std::move(tensor));
  return results;
}

void Session::Cancel() { stream_->Cancel(); }

}  // namespace kiln
