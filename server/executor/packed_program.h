#ifndef KILN_SERVER_EXECUTOR_PACKED_PROGRAM_H_
#define KILN_SERVER_EXECUTOR_PACKED_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/loaded_program.h"

namespace kiln {

// A session's program, loaded once more with copies of its constant weights, so that the CPU's
// library can pack them. The uploads themselves stay as they are, since a client may read or
// replace them.
class PackedProgram {
 public:
  using Loader = std::function<absl::StatusOr<LoadedProgram>(std::span<const Weight>)>;

  // Nothing unless `plain` has that many weights, updates none, and could pack some.
  static std::optional<PackedProgram> IfItPays(const LoadedProgram& plain, int weight_count,
                                               Loader load);

  int64_t weight_bytes() const { return weight_bytes_; }
  void NoteUpload(int input);

  // Takes the types and the buffers of the plain program, and leaves the buffers of the result.
  absl::StatusOr<const PreparedProgram*> Prepare(std::span<const TensorType> inputs,
                                                 std::vector<void*>& buffers);

 private:
  PackedProgram() = default;

  Loader load_;
  int first_weight_ = 0;
  int64_t weight_bytes_ = 0;
  std::optional<LoadedProgram> program_;
  std::optional<PreparedProgram> prepared_;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_PACKED_PROGRAM_H_
