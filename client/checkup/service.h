#ifndef KILN_CLIENT_CHECKUP_SERVICE_H_
#define KILN_CLIENT_CHECKUP_SERVICE_H_

#include <string>

#include "client/checkup/report.h"
#include "client/connection.h"

namespace kiln::checkup {

// Reaches the server, never a fallback, compiles a small graph there, and asks what it can run and
// how its caches fare. It stops where a failure leaves nothing more to learn. `target` is what must
// compile; if that is no Ascend chip, a missing Ascend toolchain is only a note.
void CheckService(Connection::Options options, const std::string& target, Report report);

}  // namespace kiln::checkup

#endif  // KILN_CLIENT_CHECKUP_SERVICE_H_
