#include "tests/harness/test_server.h"

#include <signal.h>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "compiler/ir/text.h"

namespace kiln::harness {
namespace {

std::vector<std::string> ServeCommand(std::string kiln, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {std::move(kiln), "serve", "--listen=127.0.0.1:0", "--workers=1"});
  return flags;
}

}  // namespace

TestServer::TestServer(std::vector<std::string> flags, std::string kiln)
    : process_(ServeCommand(std::move(kiln), std::move(flags))) {
  Eventually([&] { return process_.out().ends_with('\n') || !IsRunning(process_.pid()); });
  const std::string line = process_.out().substr(0, process_.out().find('\n'));
  CHECK(line.starts_with("kiln: listening on ")) << process_.err();
  address_ = absl::StripAsciiWhitespace(line.substr(line.rfind(' ')));
  client_ = Client::Connect({.address = address_}).value();
}

void TestServer::SignalChildren(int signal) {
  for (const pid_t child : ChildrenOf(process_.pid())) kill(child, signal);
}

std::string ChainOfKernels(int kernels, int family) {
  std::string text = "graph chain(v0: float32[64,768]) {\n";
  for (int i = 0; i < kernels; ++i) {
    absl::StrAppendFormat(&text,
                          "  v%d = Fused(v%d) graph(x: float32[64,768]) {\n"
                          "    return Mul(Tanh(Add(x, %d)), %d)\n  }\n",
                          i + 1, i, i + 1, family + 2);
  }
  return absl::StrFormat("%s  return v%d\n}\n", text, kernels);
}

Model ModelOf(std::string_view text) { return {ParseGraph(text).value()}; }

}  // namespace kiln::harness
