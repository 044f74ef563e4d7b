// What the tests of the Ascend runtime share: the stand-in CANN, with two small cards, in this
// process and in all that it starts.

#ifndef KILN_TESTS_ASCEND_STAND_IN_H_
#define KILN_TESTS_ASCEND_STAND_IN_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"
#include "tests/harness/test_server.h"

namespace kiln::harness {

inline constexpr char kChip[] = "ascend910b2";
inline constexpr int64_t kCardBytes = 40 << 20;

// One for all tests that need no options of their own.
TestServer& SharedServer();
CompiledProgram CompileFor(TestServer& server, std::string_view text, std::string target = kChip);

// The next process that can suffer this fault does.
void InjectFault(std::string_view fault);

// What the stand-in has reported, from any process, since this was constructed.
class Events {
 public:
  Events();

  // How many hold the text.
  int Count(std::string_view text) const;
  // A letter for each launch (L), op (O), wait (S) and error (E), in order.
  std::string Order() const;

 private:
  std::vector<std::string> Lines() const;

  size_t start_;
};

Tensor Floats(const std::vector<float>& values);

// A graph that passes `inputs` tensors of float32[n] to an installed op that yields one more.
std::string CustomOpGraph(std::string_view name, int inputs);

}  // namespace kiln::harness

#endif  // KILN_TESTS_ASCEND_STAND_IN_H_
