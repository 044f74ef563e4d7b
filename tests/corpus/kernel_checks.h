// What must hold for every kernel that MindSpore has dumped.

#ifndef KILN_TESTS_CORPUS_KERNEL_CHECKS_H_
#define KILN_TESTS_CORPUS_KERNEL_CHECKS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace kiln {

// Needs no server: the kernel reads, its disguise has its digest, and so has what is written for
// it.
absl::Status CheckReadingAndWriting(std::string_view kernel_info);

// It compiles to one kernel, whose info compiles to the same key.
absl::StatusOr<CompiledProgram> CheckCompiling(Client& client, std::string_view kernel_info,
                                               CompileOptions options);

// The bytes of a program's inputs and outputs, counting a symbolic size as 1.
int64_t TensorBytes(const CompiledProgram& compiled);

// The executor agrees with the reference evaluator on outputs and overwritten inputs.
absl::Status CheckRunning(Client& client, const CompiledProgram& compiled);

// Its disguise is found in the cache.
absl::Status CheckCacheHit(Client& client, std::string_view kernel_info,
                           const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_TESTS_CORPUS_KERNEL_CHECKS_H_
