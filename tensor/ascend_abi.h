// How generated Ascend code is launched.

#ifndef KILN_TENSOR_ASCEND_ABI_H_
#define KILN_TENSOR_ASCEND_ABI_H_

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/target.h"

namespace kiln {

inline constexpr int32_t kAscendAbiVersion = 1;

// A 950, rather than an A2 (910B) or an A3 (910_93xx).
constexpr bool IsAscend950(Target target) { return target >= Target::kAscend950Pr_9579; }

// The vendor's compiler builds every function for an argument block of at most this size.
inline constexpr int kMaxArgumentBlockBytes = 1536;
// Buffers and sizes together: what is left of the block beside the six words of ArgumentBlock.
inline constexpr int kMaxDeviceArguments = kMaxArgumentBlockBytes / 8 - 6;

// The most arguments that an AclnnStep may have.
inline constexpr int kMaxOpArguments = 64;

// The host arguments of one launch of a DeviceFunctionStep. `sync_address` comes from
// aclrtGetHardwareSyncAddr, and a 950 does without.
inline std::vector<uint64_t> ArgumentBlock(Target target, const void* sync_address,
                                           std::span<void* const> buffers,
                                           std::span<const int64_t> sizes, uint32_t blocks) {
  std::vector<uint64_t> words;
  words.reserve(buffers.size() + sizes.size() + 6);
  if (!IsAscend950(target)) words.push_back(reinterpret_cast<uintptr_t>(sync_address));
  // The vendor's lock and workspace, which vector code does not use.
  words.insert(words.end(), {0, 0});
  for (const void* buffer : buffers) words.push_back(reinterpret_cast<uintptr_t>(buffer));
  words.insert(words.end(), sizes.begin(), sizes.end());
  // The grid as three int32 (blocks, 1, 1), then the spare word that the vendor's launcher appends.
  words.insert(words.end(), {blocks | uint64_t{1} << 32, 1, 0});
  return words;
}

}  // namespace kiln

#endif  // KILN_TENSOR_ASCEND_ABI_H_
