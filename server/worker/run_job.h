#ifndef KILN_SERVER_WORKER_RUN_JOB_H_
#define KILN_SERVER_WORKER_RUN_JOB_H_

#include <string>
#include <string_view>

namespace kiln {

// Does a serialised worker::Job and gives a serialised stored::Record, always the same one unless
// it is an Unavailable failure. Graphs with more than `max_nodes` nodes are refused.
std::string RunJob(std::string_view job, int max_nodes);

// Plans and compiles a throwaway graph, so that the first real job finds LLVM set up and paged in.
void WarmUp();

}  // namespace kiln

#endif  // KILN_SERVER_WORKER_RUN_JOB_H_
