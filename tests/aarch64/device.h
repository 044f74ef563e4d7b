#ifndef KILN_TESTS_AARCH64_DEVICE_H_
#define KILN_TESTS_AARCH64_DEVICE_H_

#include "runtime/device.h"

namespace kiln {

// Runs the loop nests of cpu-aarch64 kernels under qemu-user, and their library calls on the host.
Device& EmulatedAarch64Device();

}  // namespace kiln

#endif  // KILN_TESTS_AARCH64_DEVICE_H_
