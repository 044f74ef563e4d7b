#include "python/native/placement.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"
#include "ascend_runtime/ascend_device.h"
#include "client/local_program.h"
#include "client/session.h"
#include "proto/program.pb.h"
#include "python/native/forking.h"
#include "python/native/interpreter.h"
#include "runtime/cpu/threads.h"

namespace kiln::python {
namespace {

template <typename Read>
absl::StatusOr<std::vector<Tensor>> ReadEach(std::span<const int> indices, Read read) {
  std::vector<Tensor> values;
  for (const int index : indices) {
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), read(index));
  }
  return values;
}

class OnCpu : public Placement {
 public:
  OnCpu(const Model& model, LocalProgram program) : program_(std::move(program)) {
    const auto is_state = [&](auto& update) { return update.input >= model.user_input_count(); };
    if (std::ranges::any_of(model.graph.updates, is_state)) turn_ = std::make_shared<absl::Mutex>();
  }

  absl::StatusOr<Call> Prepare(std::vector<TensorType> inputs, int threads) override {
    const NoForkScope no_fork;
    const ScopedTeamSize team(threads);
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Launcher> launcher, program_.Prepare(inputs));
    return Call{std::move(inputs), launcher->output_types(),
                [launcher, turn = turn_](auto buffers) {
                  const NoForkScope no_fork;
                  const absl::MutexLockMaybe lock(turn.get());
                  return launcher->Launch(buffers);
                }};
  }

  absl::StatusOr<std::vector<Tensor>> ReadWeights(std::span<const int> indices) override {
    const NoForkScope no_fork;
    const absl::MutexLockMaybe lock(turn_.get());
    return ReadEach(indices, [&](int index) { return program_.ReadWeight(index); });
  }

 private:
  const LocalProgram program_;
  // Null unless the program has state.
  std::shared_ptr<absl::Mutex> turn_;
};

// A place with memory of its own, to and from which each launch copies. One thread at a time has
// it.
class Elsewhere : public Placement, public std::enable_shared_from_this<Elsewhere> {
 public:
  // A forked child never destroys it, which would end its parent's session or stream.
  static std::shared_ptr<Placement> Share(std::unique_ptr<Elsewhere> place) {
    return std::shared_ptr<Elsewhere>(place.release(), [](Elsewhere* self) {
      if (self->process_ == getpid()) delete self;
    });
  }

  absl::StatusOr<Call> Prepare(std::vector<TensorType> inputs, int threads) final {
    ABSL_ASSIGN_OR_RETURN(const auto turn, TakeTurn());
    ABSL_ASSIGN_OR_RETURN(const std::vector<TensorType> outputs, OutputTypes(inputs));
    return Call{inputs, outputs, [self = shared_from_this(), inputs, outputs](auto buffers) {
                  return self->Launch(Borrow(inputs, buffers),
                                      Borrow(outputs, buffers.last(outputs.size())));
                }};
  }

  absl::StatusOr<std::vector<Tensor>> ReadWeights(std::span<const int> indices) final {
    ABSL_ASSIGN_OR_RETURN(const auto turn, TakeTurn());
    return ReadEach(indices, [&](int index) { return Read(index); });
  }

 protected:
  explicit Elsewhere(const Model& model) {
    for (const Graph::Update& update : model.graph.updates) {
      if (update.input < model.user_input_count()) updated_inputs_.push_back(update.input);
    }
  }

  static absl::Status Copy(const Tensor& from, const Tensor& to) {
    if (from.type() != to.type()) return absl::DataLossError("a result has the wrong type");
    std::copy_n(from.data(), from.byte_size(), to.data());
    return absl::OkStatus();
  }

 private:
  virtual absl::StatusOr<std::vector<TensorType>> OutputTypes(std::span<const TensorType>) = 0;
  // Overwrites the inputs that the graph updates.
  virtual absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) = 0;
  virtual absl::StatusOr<Tensor> Read(int index) = 0;

  static std::vector<Tensor> Borrow(std::span<const TensorType> types,
                                    std::span<void* const> buffers) {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < types.size(); ++i) {
      tensors.emplace_back(
          types[i],
          std::shared_ptr<std::byte>(std::shared_ptr<void>(), static_cast<std::byte*>(buffers[i])));
    }
    return tensors;
  }

  absl::StatusOr<std::unique_lock<std::timed_mutex>> TakeTurn() {
    if (process_ != getpid()) {
      return absl::FailedPreconditionError(
          "it was loaded before this process was forked, and belongs to the parent: load it again");
    }
    std::unique_lock turn(mutex_, std::defer_lock);
    while (!turn.try_lock_for(std::chrono::milliseconds(50))) {
      if (Interrupted()) return absl::CancelledError();
    }
    return turn;
  }

  absl::Status CheckBuffers(std::span<const Tensor> inputs, std::vector<Tensor> written) const {
    const auto is_null = [](const Tensor& tensor) { return tensor.byte_size() && !tensor.data(); };
    if (std::ranges::any_of(inputs, is_null) || std::ranges::any_of(written, is_null)) {
      return absl::InvalidArgumentError("each input and output needs an address that is not null");
    }
    for (const int input : updated_inputs_) written.push_back(inputs[input]);
    std::erase_if(written, [](const Tensor& tensor) { return tensor.byte_size() == 0; });
    std::ranges::sort(written, {}, &Tensor::data);
    const auto overlap = [](auto& a, auto& b) { return a.data() + a.byte_size() > b.data(); };
    if (std::ranges::adjacent_find(written, overlap) == written.end()) return absl::OkStatus();
    return absl::InvalidArgumentError("two of the arrays that the program writes overlap");
  }

  absl::Status Launch(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
    ABSL_RETURN_IF_ERROR(CheckBuffers(inputs, outputs));
    ABSL_ASSIGN_OR_RETURN(const auto turn, TakeTurn());
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> results, Run(inputs));
    if (results.size() != outputs.size()) return absl::DataLossError("a result is missing");
    for (size_t i = 0; i < outputs.size(); ++i) ABSL_RETURN_IF_ERROR(Copy(results[i], outputs[i]));
    return absl::OkStatus();
  }

  const pid_t process_ = getpid();
  std::vector<int> updated_inputs_;
  std::timed_mutex mutex_;
};

class OnCard : public Elsewhere {
 public:
  OnCard(const Model& model, LocalProgram program)
      : Elsewhere(model), program_(std::move(program)) {}

 private:
  absl::StatusOr<std::vector<TensorType>> OutputTypes(std::span<const TensorType> inputs) override {
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Launcher> launcher, program_.Prepare(inputs));
    return launcher->output_types();
  }
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) override {
    return program_.Run(inputs);
  }
  absl::StatusOr<Tensor> Read(int index) override { return program_.ReadWeight(index); }

  const LocalProgram program_;
};

class OnExecutor : public Elsewhere {
 public:
  OnExecutor(const Model& model, std::shared_ptr<Client> client, std::unique_ptr<Session> session)
      : Elsewhere(model), client_(std::move(client)), session_(std::move(session)) {}

 private:
  absl::StatusOr<std::vector<TensorType>> OutputTypes(std::span<const TensorType> inputs) override {
    ABSL_ASSIGN_OR_RETURN(Session::Needs needs, session_->Prepare(inputs));
    return std::move(needs.outputs);
  }

  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) override {
    for (size_t i = 0; i < inputs.size(); ++i) ABSL_RETURN_IF_ERROR(session_->Upload(i, inputs[i]));
    ABSL_ASSIGN_OR_RETURN(Session::Results results, session_->Launch());
    for (const auto& [input, value] : results.updated_inputs) {
      if (input < inputs.size()) ABSL_RETURN_IF_ERROR(Copy(value, inputs[input]));
    }
    return std::move(results.outputs);
  }

  absl::StatusOr<Tensor> Read(int index) override { return session_->ReadWeight(index); }

  const std::shared_ptr<Client> client_;
  const std::unique_ptr<Session> session_;
};

// A card stays open, since the memory that it has handed out may outlive any one program.
absl::StatusOr<Device*> OpenCard(int card) {
  static absl::Mutex mutex(absl::kConstInit);
  static absl::NoDestructor<std::map<int, std::unique_ptr<AscendDevice>>> cards;
  const absl::MutexLock lock(mutex);
  std::unique_ptr<AscendDevice>& device = (*cards)[card];
  if (device == nullptr) {
    ABSL_ASSIGN_OR_RETURN(device, AscendDevice::Open({.card = card}));
  }
  return device.get();
}

absl::StatusOr<std::unique_ptr<Session>> OpenSession(Client& client, const CompiledProgram& program,
                                                     CompileOptions options) {
  Connection& connection = client.connection();
  ABSL_ASSIGN_OR_RETURN(options.target, ChooseExecutorTarget(connection, options.target,
                                                             options.timeout, Interrupted));
  if (options.target == program.program->target()) {
    return Session::Open(connection, program, Interrupted);
  }
  options.parts = {};
  ABSL_ASSIGN_OR_RETURN(const CompiledProgram again, client.Compile(program.model, options));
  return Session::Open(connection, again, Interrupted);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Placement>> PlaceHere(const CompiledProgram& program, int card) {
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(program.program->target()));
  if (IsAscend(target)) {
    ABSL_ASSIGN_OR_RETURN(Device * device, OpenCard(card));
    ABSL_ASSIGN_OR_RETURN(LocalProgram local, LocalProgram::Load(program, *device));
    return Elsewhere::Share(std::make_unique<OnCard>(program.model, std::move(local)));
  }
  const NoForkScope no_fork;
  ABSL_ASSIGN_OR_RETURN(LocalProgram local, LocalProgram::Load(program));
  return std::make_shared<OnCpu>(program.model, std::move(local));
}

absl::StatusOr<std::shared_ptr<Placement>> PlaceOnExecutor(std::shared_ptr<Client> client,
                                                           const CompiledProgram& program,
                                                           CompileOptions options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                        OpenSession(*client, program, std::move(options)));
  return Elsewhere::Share(
      std::make_unique<OnExecutor>(program.model, std::move(client), std::move(session)));
}

}  // namespace kiln::python
