#ifndef KILN_RUNTIME_CPU_CPU_DEVICE_H_
#define KILN_RUNTIME_CPU_CPU_DEVICE_H_

#include "runtime/device.h"

namespace kiln {

// This machine's cores. Its memory is the host's, and work has finished when a call returns.
Device& CpuDevice();

}  // namespace kiln

#endif  // KILN_RUNTIME_CPU_CPU_DEVICE_H_
