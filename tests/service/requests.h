#ifndef KILN_TESTS_SERVICE_REQUESTS_H_
#define KILN_TESTS_SERVICE_REQUESTS_H_

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <future>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_replace.h"
#include "proto/compiler.pb.h"
#include "tests/harness/test_server.h"

// What the fault tests ask of a server.
namespace kiln::harness {

using Result = absl::StatusOr<CompiledProgram>;

inline Result Compile(TestServer& server, int kernels, int family = 0,
                      CompileOptions options = {}) {
  return server.client().Compile(ModelOf(ChainOfKernels(kernels, family)), options);
}

inline std::future<Result> CompileLater(TestServer& server, int kernels, int family = 0,
                                        CompileOptions options = {}) {
  return std::async(std::launch::async,
                    [=, &server] { return Compile(server, kernels, family, options); });
}

inline int Count(const Result& result, CacheOutcome outcome) {
  return std::ranges::count(result.value().kernels, outcome, &CompiledKernel::cache);
}

// All that a client gets, if it asked for code.
inline std::string BytesOf(const Result& result) {
  std::string all = result.value().key + result->program->SerializeAsString();
  for (const CompiledKernel& kernel : result->kernels) all += kernel.code->SerializeAsString();
  return all;
}

inline v1::Stats StatsOf(TestServer& server) { return server.client().GetStats().value(); }
inline v1::Stats::Tier DiskOf(TestServer& server) { return StatsOf(server).tiers(1); }
inline v1::Stats::Tier SharedOf(TestServer& server) { return StatsOf(server).tiers(2); }

inline bool Reaches(TestServer& server, int64_t (v1::Stats::*counter)() const, int64_t value) {
  return Eventually([&] { return (StatsOf(server).*counter)() == value; });
}

inline std::string NewCacheFlag() { return "--cache-dir=" + NewFolder(); }

// A `kiln` with the same programs as the server's, but for the digest that the build put into it.
inline std::string OtherBuildThan(TestServer& server) {
  namespace fs = std::filesystem;
  const fs::path other = NewFolder();
  for (const auto& entry : fs::directory_iterator(".")) {
    const fs::path name = entry.path().filename();
    if (name.string().starts_with("kiln-")) fs::create_symlink(fs::absolute(name), other / name);
  }
  fs::copy_file("kiln", other / "kiln");
  fs::remove(other / "kiln-server");
  std::ofstream(other / "kiln-server") << absl::StrReplaceAll(
      ReadFile("kiln-server"), {{StatsOf(server).build_digest(), std::string(64, '0')}});
  fs::permissions(other / "kiln-server", fs::perms::owner_all);
  return other / "kiln";
}

}  // namespace kiln::harness

#endif  // KILN_TESTS_SERVICE_REQUESTS_H_
