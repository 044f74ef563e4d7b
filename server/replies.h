#ifndef KILN_SERVER_REPLIES_H_
#define KILN_SERVER_REPLIES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/compiler.h"
#include "server/task.h"
#include "server/wire_message.h"

// The messages of proto/compiler.proto, made from cached records.
namespace kiln {

// As v1::KernelParts.
struct WantedParts {
  bool code = false;
  bool info = false;
  bool listing = false;
  bool source = false;

  bool any() const { return code || info || listing || source; }
};

// A v1::CompileResult, but for its `kernels`.
WireMessage ProgramResult(const Compiler::Program& program, bool with_graph);

// A v1::CompileResult or v1::KernelResult that holds only an error.
WireMessage ErrorResult(const absl::Status& status);

// A v1::KernelResult for each Record::Kernel, given the key that it is stored under.
Task<std::vector<WireMessage>> KernelResults(Compiler* compiler, std::vector<Key> keys,
                                             std::vector<RecordPtr> kernels, WantedParts parts,
                                             Flow flow);

// A message that may quote any amount of the client's bytes, as brief and valid UTF-8.
std::string Printable(std::string_view text);

}  // namespace kiln

#endif  // KILN_SERVER_REPLIES_H_
