// MindSpore's names for fused kernels.

#ifndef KILN_COMPILER_INFO_KERNEL_NAME_H_
#define KILN_COMPILER_INFO_KERNEL_NAME_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::info {

// What libstdc++'s std::hash<std::string> gives on a 64-bit machine: MurmurHash64A with its seed.
uint64_t NameHash(std::string_view text);

// Cuts a string of op names that is over 80 characters, keeping its last word.
std::string ShortenOpNames(std::string_view names);

}  // namespace kiln::info

#endif  // KILN_COMPILER_INFO_KERNEL_NAME_H_
