#ifndef KILN_TESTS_ASCEND_SIM_ACL_MEMORY_H_
#define KILN_TESTS_ASCEND_SIM_ACL_MEMORY_H_

#include <cstdint>

namespace kiln::ascend_sim {

// The host's copy of `bytes` at an address on a card. Fails with `code` unless they lie in one live
// allocation of that card. Device addresses are not the host's, and are never reused.
uint8_t* DeviceBytes(int device, uint64_t address, uint64_t bytes, int code);

// What aclrtGetHardwareSyncAddr gives. Nothing is there.
constexpr uint64_t SyncAddress(int device) { return 0x12b000000000 + (uint64_t{1} << 20) * device; }

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_ACL_MEMORY_H_
