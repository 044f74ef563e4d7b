// kiln-worker MAX_NODES [warm [idle]]: does the server's jobs, one at a time, until the server
// hangs up.

#include <sched.h>

#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "process/child_process.h"
#include "server/worker/allocator.h"
#include "server/worker/run_job.h"

int main(int argc, char** argv) {
  kiln::Channel& server = kiln::ConnectToParent();
  int max_nodes = 0;
  CHECK(argc > 1 && absl::SimpleAtoi(argv[1], &max_nodes));
  kiln::TuneAllocatorForCompiling();
  if (argc > 2) kiln::WarmUp();
  if (const sched_param none = {}; argc > 3) sched_setscheduler(0, SCHED_IDLE, &none);

  std::string reply;
  while (server.Send(reply).ok()) {
    const absl::StatusOr<std::string> job = server.Receive();
    if (!job.ok()) break;
    reply = kiln::RunJob(*job, max_nodes);
  }
}
