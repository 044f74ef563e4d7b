#include "tests/ascend_sim/acl/settings.h"

#include <strings.h>

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "acl/acl_base_rt.h"
#include "tests/ascend_sim/core/failure.h"

namespace kiln::ascend_sim {
namespace {

constexpr Chip kChips[] = {
    {"Ascend910B1", 48, 192, 64},       {"Ascend910B2", 48, 192, 64},
    {"Ascend910B3", 40, 192, 64},       {"Ascend910B4", 40, 96, 32},
    {"Ascend910_9362", 40, 168, 64},    {"Ascend910_9372", 40, 192, 64},
    {"Ascend910_9381", 48, 192, 64},    {"Ascend910_9382", 48, 192, 64},
    {"Ascend910_9391", 48, 192, 64},    {"Ascend910_9392", 48, 192, 64},
    {"Ascend950PR_9579", 56, 128, 128}, {"Ascend950PR_9589", 64, 128, 128},
    {"Ascend950PR_9599", 72, 128, 128}, {"Ascend950DT_9591", 72, 128, 144},
    {"Ascend310P3", 7, 16, 24},
};

const char* Text(const char* variable, const char* otherwise) {
  const char* text = std::getenv(variable);
  return text && *text ? text : otherwise;
}

int64_t Number(const char* variable, int64_t otherwise) {
  int64_t number = otherwise;
  const char* text = Text(variable, nullptr);
  Require(!text || (absl::SimpleAtoi(text, &number) && number >= 0), ACL_ERROR_INVALID_PARAM,
          variable, " must be a whole number");
  return number;
}

Chip FindChip(const char* name) {
  for (const Chip& chip : kChips) {
    if (strcasecmp(chip.name.data(), name) == 0) return chip;
  }
  Fail(ACL_ERROR_INVALID_PARAM, "ASCEND_SIM_CHIP names the unknown chip ", name);
}

}  // namespace

Settings Settings::FromEnvironment() {
  const Chip chip = FindChip(Text("ASCEND_SIM_CHIP", "Ascend910B2"));
  return {
      .chip = chip,
      .cards = Number("ASCEND_SIM_CARDS", 1),
      .memory_bytes = Number("ASCEND_SIM_MEMORY", int64_t{chip.memory_gib} << 30),
      .seed = Number("ASCEND_SIM_SEED", 1),
      .fault_file = Text("ASCEND_SIM_FAULT", ""),
      .report_file = Text("ASCEND_SIM_REPORT", ""),
  };
}

}  // namespace kiln::ascend_sim
