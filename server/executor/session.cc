#include "server/executor/session.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "proto/executor.pb.h"
#include "server/executor/order.pb.h"
#include "tensor/tensor_chunks.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

using executor::Order;
using executor::Report;
using Request = v1::SessionRequest;
using Chunks = google::protobuf::RepeatedPtrField<v1::TensorChunk>;

constexpr int kMaxRepeat = 1'000'000;
constexpr absl::Duration kReleaseTime = absl::Seconds(10);

absl::StatusOr<std::vector<TensorType>> ReadTypes(
    const google::protobuf::RepeatedPtrField<v1::TensorType>& protos) {
  std::vector<TensorType> types;
  for (const v1::TensorType& proto : protos) {
    ABSL_ASSIGN_OR_RETURN(types.emplace_back(), FromProto(proto));
  }
  return types;
}

class Session : private SessionContext {
 public:
  explicit Session(const SessionContext& context) : SessionContext(context) {}

  // A process that is killed leaves its memory on the card until the driver gets round to it.
  ~Session() {
    if (card_ == nullptr || process.HasEnded()) return;
    Order order;
    order.mutable_release_card();
    process.Ask(order, kReleaseTime, [] { return false; }).IgnoreError();
  }

  absl::Status Serve() {
    const Request* request = stream.Read();
    if (request == nullptr) return absl::OkStatus();
    if (!request->has_load()) return absl::InvalidArgumentError("a session starts with `load`");
    ABSL_RETURN_IF_ERROR(Load(request->load()));
    while ((request = stream.Read()) != nullptr) ABSL_RETURN_IF_ERROR(Handle(*request));
    return absl::OkStatus();
  }

 private:
  struct Input {
    std::string description;
    std::optional<StoredTensor> tensor;
    int64_t received = 0;
    // Since the last launch that succeeded.
    bool changed = false;

    absl::Status CheckComplete() const {
      if (!tensor) return absl::FailedPreconditionError(description + " was not uploaded");
      if (received == tensor->bytes) return absl::OkStatus();
      return absl::FailedPreconditionError(
          absl::StrCat(description, " has only ", received, " of its ", tensor->bytes, " bytes"));
    }
  };

  // What the executor is prepared for. Memory is taken only when a launch needs it.
  struct Preparation {
    std::vector<TensorType> input_types;
    std::vector<TensorType> output_types;
    int64_t workspace_bytes = 0;
    bool workspace_charged = false;
    std::vector<StoredTensor> outputs;
  };

  // An error from here ends the session.
  absl::Status Handle(const Request& request) {
    if (request.has_upload()) return Upload(request.upload().inputs());
    if (request.has_prepare()) return Answer(Prepare(request.prepare()));
    if (request.has_read()) return Answer(Read(request.read().input()));
    if (!request.has_launch()) {
      return absl::InvalidArgumentError(
          "after `load` come only `prepare`, `upload`, `launch` and `read`");
    }
    ABSL_RETURN_IF_ERROR(Upload(request.launch().inputs()));
    return Answer(Launch(request.launch()));
  }

  // Sends the response that a request has built, or its failure if the session survived that.
  absl::Status Answer(const absl::Status& status) {
    if (!status.ok()) {
      if (process.HasEnded()) return status;
      work.error.Update(status);
      response_.mutable_error()->set_code(status.raw_code());
      response_.mutable_error()->set_message(status.message());
    }
    return stream.Write(response_);
  }

  absl::StatusOr<Report> Ask(const Order& order) {
    ABSL_ASSIGN_OR_RETURN(Report report,
                          process.Ask(order, time_limit, [&] { return stream.IsCancelled(); }));
    ABSL_RETURN_IF_ERROR(
        absl::Status(static_cast<absl::StatusCode>(report.code()), report.message()));
    return report;
  }

  absl::Status TakeCard(Target target, Order::Load& load) {
    ABSL_ASSIGN_OR_RETURN(card_, cards.Take(Name(target), [&] { return stream.IsCancelled(); }));
    store.AddBudget(card_->memory);
    load.set_card(card_->number);
    load.set_wait_millis(absl::ToInt64Milliseconds(time_limit));
    return absl::OkStatus();
  }

  absl::Status Load(const Request::Load& request) {
    ABSL_ASSIGN_OR_RETURN(SerializedProgram code, resolver(request.key()));
    work.program = request.key();
    work.target = Name(code.target);
    Order order;
    Order::Load& load = *order.mutable_load();
    if (IsAscend(code.target)) ABSL_RETURN_IF_ERROR(TakeCard(code.target, load));
    load.set_program(std::move(code.program));
    for (std::string& kernel : code.kernels) load.add_kernels(std::move(kernel));
    *load.mutable_input_names() = request.input_names();
    *load.mutable_symbol_names() = request.symbol_names();
    load.set_weight_count(request.weight_count());
    ABSL_ASSIGN_OR_RETURN(const Report report, Ask(order));

    for (int i = 0; i < report.input_count(); ++i) {
      inputs_.push_back({i < request.input_names_size()
                             ? absl::StrCat("input '", request.input_names(i), "'")
                             : absl::StrCat("input ", i)});
    }
    updated_inputs_.assign(report.updated_inputs().begin(), report.updated_inputs().end());
    response_.mutable_loaded()->set_target(report.target());
    return stream.Write(response_);
  }

  absl::Status CheckIndex(int input) const {
    if (static_cast<size_t>(input) < inputs_.size()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("there is no input ", input, ": the program takes ", inputs_.size()));
  }

  absl::Status Upload(const Chunks& chunks) {
    for (const v1::TensorChunk& chunk : chunks) {
      ABSL_RETURN_IF_ERROR(CheckIndex(chunk.index()));
      Input& input = inputs_[chunk.index()];
      if (chunk.has_type()) ABSL_RETURN_IF_ERROR(Restart(input, chunk.type()));
      ABSL_RETURN_IF_ERROR(Append(input, chunk.data()));
    }
    return absl::OkStatus();
  }

  absl::Status Restart(Input& input, const v1::TensorType& proto) {
    absl::StatusOr<TensorType> type = FromProto(proto);
    if (!type.ok() || !type->is_static()) {
      return absl::InvalidArgumentError(
          absl::StrCat(input.description, ": ",
                       type.ok() ? "its shape must hold numbers only" : type.status().message()));
    }
    input.received = 0;
    input.changed = true;
    if (input.tensor && input.tensor->type == *type) return absl::OkStatus();
    if (input.tensor) store.Free(*std::exchange(input.tensor, std::nullopt));
    ABSL_ASSIGN_OR_RETURN(input.tensor, store.Allocate(input.description, *std::move(type)));
    return absl::OkStatus();
  }

  absl::Status Append(Input& input, const absl::Cord& data) {
    if (!input.tensor) {
      return absl::InvalidArgumentError("the first chunk of " + input.description + " has no type");
    }
    if (data.size() > input.tensor->bytes - input.received) {
      return absl::InvalidArgumentError(absl::StrCat(
          input.description, " is ", input.tensor->type.ToString(), ", of ", input.tensor->bytes,
          " bytes, but ", input.received + data.size(), " were sent"));
    }
    CopyChunk(data, store.View(*input.tensor).data() + input.received);
    input.received += data.size();
    return absl::OkStatus();
  }

  absl::Status Prepare(const Request::Prepare& request) {
    ABSL_ASSIGN_OR_RETURN(std::vector<TensorType> types, ReadTypes(request.inputs()));
    ABSL_RETURN_IF_ERROR(PrepareFor(std::move(types)));
    v1::SessionResponse::Prepared& answer = *response_.mutable_prepared();
    for (const TensorType& type : prepared_->output_types) ToProto(type, answer.add_outputs());
    answer.set_workspace_bytes(prepared_->workspace_bytes);
    return absl::OkStatus();
  }

  absl::Status PrepareFor(std::vector<TensorType> types) {
    if (prepared_ && prepared_->input_types == types) return absl::OkStatus();
    if (const std::optional<Preparation> last = std::exchange(prepared_, std::nullopt)) {
      for (const StoredTensor& output : last->outputs) store.Free(output);
      if (last->workspace_charged) store.Refund(last->workspace_bytes);
    }
    Order order;
    Order::Prepare& prepare = *order.mutable_prepare();
    for (const TensorType& type : types) ToProto(type, prepare.add_inputs());
    ABSL_ASSIGN_OR_RETURN(const Report report, Ask(order));
    Preparation next{.input_types = std::move(types), .workspace_bytes = report.workspace_bytes()};
    ABSL_ASSIGN_OR_RETURN(next.output_types, ReadTypes(report.outputs()));

    Dim total = next.workspace_bytes;
    for (const TensorType& type : next.input_types) total = total + type.bytes();
    for (const TensorType& type : next.output_types) total = total + type.bytes();
    ABSL_RETURN_IF_ERROR(
        store.CheckLimit("the launch", total.is_constant() ? total.constant() : INT64_MAX));
    prepared_ = std::move(next);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<TensorType>> StoredTypes() const {
    std::vector<TensorType> types;
    for (const Input& input : inputs_) {
      ABSL_RETURN_IF_ERROR(input.CheckComplete());
      types.push_back(input.tensor->type);
    }
    return types;
  }

  absl::Status TakeMemory(Preparation& prepared) {
    if (!prepared.workspace_charged) {
      ABSL_RETURN_IF_ERROR(store.Charge("the workspace", prepared.workspace_bytes));
      prepared.workspace_charged = true;
    }
    for (size_t i = prepared.outputs.size(); i < prepared.output_types.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(StoredTensor output,
                            store.Allocate(absl::StrCat("output ", i), prepared.output_types[i]));
      prepared.outputs.push_back(std::move(output));
    }
    return absl::OkStatus();
  }

  absl::Status Launch(const Request::Launch& request) {
    if (request.repeat() < 0 || request.repeat() > kMaxRepeat) {
      return absl::InvalidArgumentError(
          absl::StrCat("repeat is ", request.repeat(), ", outside the limits 0 and ", kMaxRepeat));
    }
    ABSL_ASSIGN_OR_RETURN(std::vector<TensorType> types, StoredTypes());
    ABSL_RETURN_IF_ERROR(PrepareFor(std::move(types)));
    if (request.has_workspace_bytes() && request.workspace_bytes() != prepared_->workspace_bytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("workspace_bytes is ", request.workspace_bytes(),
                       ", but the launch needs exactly ", prepared_->workspace_bytes));
    }
    ABSL_RETURN_IF_ERROR(TakeMemory(*prepared_));

    Order order;
    Order::Launch& launch = *order.mutable_launch();
    launch.set_shared_bytes(process.memory().size());
    for (const Input& input : inputs_) launch.add_offsets(input.tensor->offset);
    for (const StoredTensor& output : prepared_->outputs) launch.add_offsets(output.offset);
    launch.set_repeat(std::max(request.repeat(), 1));
    ListTransfers(request.download(), launch);
    ABSL_ASSIGN_OR_RETURN(const Report report, Ask(order));
    for (Input& input : inputs_) input.changed = false;
    ++work.launches;
    launch_latency.Add(absl::Nanoseconds(report.median_nanos()));

    ABSL_RETURN_IF_ERROR(Download(request.download()));
    v1::SessionResponse::Timing& timing = *response_.mutable_launched()->mutable_timing();
    timing.set_launches(launch.repeat());
    timing.set_min_nanos(report.min_nanos());
    timing.set_median_nanos(report.median_nanos());
    timing.set_max_nanos(report.max_nanos());
    return absl::OkStatus();
  }

  void ListTransfers(Request::Launch::Download what, Order::Launch& launch) const {
    for (int i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].changed) launch.add_changed_inputs(i);
    }
    if (what == Request::Launch::NOTHING) return;
    for (int i = inputs_.size(); i < launch.offsets_size(); ++i) launch.add_downloads(i);
    if (what == Request::Launch::OUTPUTS) return;
    for (const int input : updated_inputs_) launch.add_downloads(input);
  }

  // Leaves the last chunks in the response.
  absl::Status Download(Request::Launch::Download what) {
    if (what == Request::Launch::NOTHING) return absl::OkStatus();
    ChunkWriter writer;
    const auto flush = [&] { return stream.Write(response_); };
    const auto add_output = [&] { return response_.mutable_launched()->add_outputs(); };
    const auto add_input = [&] { return response_.mutable_launched()->add_updated_inputs(); };
    for (int i = 0; i < prepared_->outputs.size(); ++i) {
      ABSL_RETURN_IF_ERROR(writer.Write(i, store.View(prepared_->outputs[i]), add_output, flush));
    }
    if (what == Request::Launch::OUTPUTS) return absl::OkStatus();
    for (const int i : updated_inputs_) {
      ABSL_RETURN_IF_ERROR(writer.Write(i, store.View(*inputs_[i].tensor), add_input, flush));
    }
    return absl::OkStatus();
  }

  absl::Status Read(int index) {
    ABSL_RETURN_IF_ERROR(CheckIndex(index));
    const Input& input = inputs_[index];
    ABSL_RETURN_IF_ERROR(input.CheckComplete());
    if (card_ != nullptr && !input.changed) {
      Order order;
      order.mutable_read()->set_input(index);
      order.mutable_read()->set_offset(input.tensor->offset);
      ABSL_RETURN_IF_ERROR(Ask(order).status());
    }
    ABSL_RETURN_IF_ERROR(ChunkWriter().Write(
        index, store.View(*input.tensor),
        [&] { return response_.mutable_launched()->add_updated_inputs(); },
        [&] { return stream.Write(response_); }));
    response_.mutable_launched()->mutable_timing();
    return absl::OkStatus();
  }

  // Null on the CPU.
  std::shared_ptr<Cards::Card> card_;
  std::vector<Input> inputs_;
  std::vector<int> updated_inputs_;
  std::optional<Preparation> prepared_;
  v1::SessionResponse response_;
};

}  // namespace

absl::Status ServeSession(const SessionContext& context) { return Session(context).Serve(); }

}  // namespace kiln
