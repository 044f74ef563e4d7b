#include "bench/load/fixtures.h"

#include <time.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "runtime/cgroup.h"
#include "tests/harness/certificates.h"

namespace kiln::bench {
namespace {

// $0 is a constant that no other kernel has.
constexpr std::array<std::string_view, 4> kBodies = {
    R"(y = Add(x, $0)
       return Mul(Mul(y, 0.5), Add(Erf(Mul(y, 0.70710678)), 1)))",
    R"(y = Add(x, $0)
       centred = Sub(y, Mul(ReduceSum(y, axis=[1], keep_dims=true), 0.00130208))
       variance = Mul(ReduceSum(Mul(centred, centred), axis=[1], keep_dims=true), 0.00130208)
       return Mul(centred, Rsqrt(Add(variance, 1e-5))))",
    R"(y = Mul(x, $0)
       e = Exp(Sub(y, ReduceMax(y, axis=[1], keep_dims=true)))
       return Div(e, ReduceSum(e, axis=[1], keep_dims=true)))",
    R"(return Mul(Mul(x, Sigmoid(x)), Add(x, $0)))",
};

}  // namespace

Replica::Replica(Setup setup, std::vector<std::string> flags) {
  flags.push_back(absl::StrCat("--workers=", workers()));
  if (setup != Setup::kPlain) {
    const harness::TestAuthority authority;
    client_options_.tls_ca_file = authority.ca_file();
    client_options_.token = std::string(64, 't');
    const std::string tokens = client_options_.token + " compile,execute ranks";
    flags.push_back("--tokens-file=" + harness::WriteFile("tokens", tokens));
    flags = authority.Issue().Flags(flags);
  }
  if (setup == Setup::kCluster) {
    store_.emplace(
        std::vector<std::string>{"--maxmemory", "32mb", "--maxmemory-policy", "allkeys-lru"});
    flags.emplace_back("--http=127.0.0.1:0");
    flags = store_->ReplicaFlags(flags);
  }
  client_options_.address = server_.emplace(std::move(flags)).address();
  client_options_.job = "load";
}

std::unique_ptr<Client> Replica::NewClient(int rank) const {
  Connection::Options options = client_options_;
  options.rank = absl::StrCat(rank);
  return Client::Connect(options).value();
}

int Replica::workers() { return UsableCores(); }

Model Layers(int kernels, int family) {
  std::string text = "graph layers(v0: float32[64,768]) {\n";
  for (int i = 0; i < kernels; ++i) {
    const int serial = family * kernels + i;
    absl::StrAppendFormat(&text, "v%d = Fused(v%d) graph(x: float32[64,768]) {\n%s\n}\n", i + 1, i,
                          absl::Substitute(kBodies[serial % kBodies.size()], serial + 3));
  }
  return harness::ModelOf(absl::StrFormat("%sreturn v%d\n}\n", text, kernels));
}

double CpuMillis(pid_t pid) {
  clockid_t clock;
  timespec time;
  CHECK(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
  return absl::ToDoubleMilliseconds(absl::DurationFromTimespec(time));
}

double Mebibytes(pid_t pid, std::string_view field) {
  const std::string status = harness::ReadFile(absl::StrCat("/proc/", pid, "/status"));
  const size_t line = status.find(absl::StrCat("\n", field, ":"));
  return line == status.npos ? 0 : std::strtod(&status[line + field.size() + 2], nullptr) / 1024;
}

double ChildrenMebibytes(pid_t parent, std::string_view field) {
  double sum = 0;
  for (const pid_t child : harness::ChildrenOf(parent)) sum += Mebibytes(child, field);
  return sum;
}

}  // namespace kiln::bench
