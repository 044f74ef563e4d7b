#ifndef KILN_RUNTIME_CGROUP_H_
#define KILN_RUNTIME_CGROUP_H_

#include <cstdint>
#include <limits>
#include <string>

namespace kiln {

// What a container lets a process use. A field keeps its default where there is no limit.
struct CgroupLimits {
  // Rounded down, since a team of threads that is throttled waits for its slowest; at least 1.
  int64_t cpus = std::numeric_limits<int64_t>::max();
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();
};

// The tightest limits of this process's control groups and their ancestors, version 1 or 2.
CgroupLimits ReadCgroupLimits(const std::string& membership_file = "/proc/self/cgroup",
                              const std::string& mount_point = "/sys/fs/cgroup");

// The cores that this process may run on, within that limit.
int UsableCores();

}  // namespace kiln

#endif  // KILN_RUNTIME_CGROUP_H_
