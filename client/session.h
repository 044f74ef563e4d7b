#ifndef KILN_CLIENT_SESSION_H_
#define KILN_CLIENT_SESSION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/client.h"
#include "tensor/tensor.h"

namespace kiln {
namespace v1 {
class SessionRequest;
}

struct ExecutorTargets {
  // Exact names. The fastest CPU target is first.
  std::vector<std::string> targets;
  // Why there is no Ascend target, or why a card is left out.
  std::vector<std::string> notes;
};

absl::StatusOr<ExecutorTargets> ListExecutorTargets(Connection& connection);

// The exact target to compile for if the server's executor is to run the program: its own CPU for
// "cpu", and otherwise the one asked for, or an error if the executor does not offer that.
absl::StatusOr<std::string> ChooseExecutorTarget(Connection& connection, std::string_view target,
                                                 absl::Duration timeout = absl::InfiniteDuration(),
                                                 const CancelCheck& cancelled = nullptr);

// A program on the server's executor, with the inputs that have been uploaded for it. Inputs are
// numbered as the model's are; the session itself supplies the model's weights.
//
// Wrong shapes, a missing input and an index out of range leave the session usable. If it ends, as
// when its process dies, every later call gives the same error. Not thread-safe, except Cancel.
class Session {
 public:
  struct Needs {
    std::vector<TensorType> outputs;
    int64_t workspace_bytes = 0;
  };

  // In the order of v1::SessionRequest::Launch::Download.
  enum class Download : uint8_t { kOutputsAndUpdatedInputs, kOutputs, kNothing };

  struct Results {
    std::vector<Tensor> outputs;
    // By input.
    std::map<int, Tensor> updated_inputs;
    // Of one launch inside the executor.
    absl::Duration min, median, max;
  };

  // Opening is retried, and compiles the program again if the server lacks it; nothing later is.
  // The connection must outlive the session. `cancelled` serves all its calls, and ends it.
  static absl::StatusOr<std::unique_ptr<Session>> Open(Connection& connection,
                                                       const CompiledProgram& program,
                                                       CancelCheck cancelled = nullptr);
  ~Session();

  // Checks the shapes, and the executor's memory budget, before any data is sent. Optional.
  absl::StatusOr<Needs> Prepare(std::span<const TensorType> inputs);
  // The input stays on the executor until it is uploaded again. A failure may show only later.
  absl::Status Upload(int input, const Tensor& tensor);
  // Launches `repeat` times. Inputs that the program overwrites keep their new values.
  absl::StatusOr<Results> Launch(int repeat = 1,
                                 Download download = Download::kOutputsAndUpdatedInputs);
  // The present value of Model::weights[index].
  absl::StatusOr<Tensor> ReadWeight(int index);

  // Ends the session, and any call that is waiting.
  void Cancel();

 private:
  class Stream;

  explicit Session(std::unique_ptr<Stream> stream);

  // Sends a launch or a read, and gathers its answer.
  absl::StatusOr<Results> Exchange(const v1::SessionRequest& request);

  std::unique_ptr<Stream> stream_;
  int first_weight_ = 0;
  std::vector<TensorType> weight_types_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_SESSION_H_
