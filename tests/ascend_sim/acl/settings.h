#ifndef KILN_TESTS_ASCEND_SIM_ACL_SETTINGS_H_
#define KILN_TESTS_ASCEND_SIM_ACL_SETTINGS_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::ascend_sim {

struct Chip {
  std::string_view name;
  int vector_cores;
  int l2_mib;
  int memory_gib;

  bool is_950() const { return name.starts_with("Ascend950"); }
  int64_t on_chip_bytes() const { return (is_950() ? 248 : 192) << 10; }
};

// What the ASCEND_SIM_ variables say; README.md describes them.
struct Settings {
  // Fails on a value that makes no sense.
  static Settings FromEnvironment();

  Chip chip;
  int64_t cards;
  int64_t memory_bytes;
  int64_t seed;
  std::string fault_file;
  std::string report_file;
};

}  // namespace kiln::ascend_sim

#endif  // KILN_TESTS_ASCEND_SIM_ACL_SETTINGS_H_
