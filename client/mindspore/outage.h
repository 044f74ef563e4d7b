#ifndef KILN_CLIENT_MINDSPORE_OUTAGE_H_
#define KILN_CLIENT_MINDSPORE_OUTAGE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "client/connection.h"

// A job is many processes, and each batch of kernels one more. They learn that the server has been
// away from a file, which the first to notice creates.
namespace kiln::mindspore {

// Gives the job, whose environment this process's will be, a file in the folder, unless it has one.
void NameOutageFile(const std::filesystem::path& folder);

// Whether the job goes on without a server that does not answer. The settings must be complete.
bool MayFallBack(const Connection::Options& server);

// The settings for trying the server alone: briefly, once the job has found it away.
Connection::Options ForRemoteCalls(Connection::Options server);

// Warns that the job goes on without the server, unless one of its processes already has.
void ReportOutage(const absl::Status& cause);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_OUTAGE_H_
