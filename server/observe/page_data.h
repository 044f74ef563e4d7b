#ifndef KILN_SERVER_OBSERVE_PAGE_DATA_H_
#define KILN_SERVER_OBSERVE_PAGE_DATA_H_

#include <atomic>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/compile_handler.h"
#include "server/observe/kernel_list.h"

namespace kiln {

// What the status page shows, in the JSON that page/main.js reads. Thread-safe.
class PageData {
 public:
  explicit PageData(CompileHandler* handler) : handler_(*handler), kernels_(&handler->cache()) {}

  // GetStats' numbers and the recent history. It holds no user's text.
  std::string Overview(bool draining);
  // The latest requests, and the latest that failed.
  std::string Requests();
  // What KernelList finds.
  std::string Kernels(std::string_view query);
  // A kernel's "ir", "info" or "listing", as plain text. It may wait for a worker.
  absl::StatusOr<std::string> KernelText(std::string_view key, std::string_view part,
                                         absl::FunctionRef<bool()> abandoned);

 private:
  CompileHandler& handler_;
  KernelList kernels_;
  std::atomic<int> waiting_;
};

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_PAGE_DATA_H_
