#include "runtime/cgroup.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace kiln {
namespace {

// "max", -1 and a missing file all mean no limit, and all leave a number below 1.
void Tighten(const std::string& group, CgroupLimits& limits) {
  int64_t quota = 0, period = 0, memory = 0;
  std::ifstream(group + "/cpu.max") >> quota >> period;
  std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
  std::ifstream(group + "/cpu.cfs_period_us") >> period;
  std::ifstream(group + "/memory.max") >> memory;
  std::ifstream(group + "/memory.limit_in_bytes") >> memory;
  if (quota > 0 && period > 0) limits.cpus = std::clamp<int64_t>(quota / period, 1, limits.cpus);
  if (memory > 0) limits.memory_bytes = std::min(limits.memory_bytes, memory);
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& membership_file, const std::string& mount_point) {
  CgroupLimits limits;
  std::ifstream memberships(membership_file);
  for (std::string line; std::getline(memberships, line);) {
    // "ID:CONTROLLERS:/PATH", where version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::string group = absl::StrCat(mount_point, "/", fields[1]);
    Tighten(group, limits);
    for (std::string_view child : absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      absl::StrAppend(&group, "/", child);
      Tighten(group, limits);
    }
  }
  return limits;
}

// A container's CPU limit is a quota, which leaves all of the node's cores in the affinity mask.
int UsableCores() {
  cpu_set_t cores;
  const int visible = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::min<int64_t>(visible, ReadCgroupLimits().cpus);
}

}  // namespace kiln
