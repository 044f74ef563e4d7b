// What must hold for every kernel that MindSpore has dumped.

#ifndef KILN_TESTS_CORPUS_KERNEL_CHECKS_H_
#define KILN_TESTS_CORPUS_KERNEL_CHECKS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace kiln {

// Needs no server: the kernel reads, its disguise has its digest, and so has what is written for
// it.
absl::Status CheckReadingAndWriting(std::string_view kernel_info);

// Each of its ops with each element type that the op yields, then the set of its ops as one more.
std::vector<std::string> Features(std::string_view kernel_info);

// Whether CheckCompiling failed only because the target lacks a type of the kernel, and named it.
bool IsRightlyRefused(const absl::Status& status, std::string_view kernel_info, Target target);

// It compiles to one kernel, whose info compiles to the same key. Only Huawei's compiler may force
// it into several.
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
