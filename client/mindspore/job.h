#ifndef KILN_CLIENT_MINDSPORE_JOB_H_
#define KILN_CLIENT_MINDSPORE_JOB_H_

#include <string>

#include "absl/status/status.h"
#include "client/connection.h"

namespace kiln::mindspore {

// What the command that starts a job passes on to those that build its kernels.
struct JobOptions {
  Connection::Options server;
  std::string target;
  // MindSpore cuts its clusters up, as it does for AKG.
  bool split = false;
  // Each batch prints its compiles and hits.
  bool verbose = false;
};

// Fills in what is empty from the environment. Unlike other commands, a job falls back by default.
absl::Status CompleteOptions(JobOptions& options);

// Makes the kernel folder, and turns this process's environment into the job's.
absl::Status PrepareJob(const JobOptions& options);

}  // namespace kiln::mindspore

#endif  // KILN_CLIENT_MINDSPORE_JOB_H_
