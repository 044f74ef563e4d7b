#ifndef KILN_CLIENT_CHECKUP_MACHINE_H_
#define KILN_CLIENT_CHECKUP_MACHINE_H_

#include <filesystem>

#include "client/checkup/report.h"

// Checks of the machine that the client runs on. They change nothing.
namespace kiln::checkup {

Finding CheckCpu();
// Whether programs for Ascend could run inside a client here. It does not load CANN.
Finding CheckCann();
// Whether an embedded server could keep its cache there.
Finding CheckCacheFolder(const std::filesystem::path& folder);

}  // namespace kiln::checkup

#endif  // KILN_CLIENT_CHECKUP_MACHINE_H_
