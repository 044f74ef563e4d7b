#ifndef KILN_SERVER_AUTH_RELOADER_H_
#define KILN_SERVER_AUTH_RELOADER_H_

#include <functional>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/statusor.h"

namespace kiln {

// Keeps something in step with the files that it is read from. It goes by their content, so it does
// not matter how they are replaced. Not thread-safe.
template <typename Content>
class Reloader {
 public:
  // If `apply` fails, it must leave the previous content in force.
  Reloader(std::function<absl::StatusOr<Content>()> read,
           std::function<absl::Status(const Content&)> apply)
      : read_(std::move(read)), apply_(std::move(apply)) {}

  absl::Status Load() {
    last_read_ = read_();
    return ApplyLastRead();
  }

  // Acts on a change once two polls in a row have seen the same, so as to miss a file that is being
  // written. Logs each failure once.
  void Poll() {
    absl::StatusOr<Content> content = read_();
    if (content != last_read_) {
      last_read_ = std::move(content);
      changed_ = true;
    } else if (std::exchange(changed_, false)) {
      const absl::Status status = ApplyLastRead();
      LOG_IF(WARNING, !status.ok()) << status.message() << "; its last good content stays in use";
    }
  }

 private:
  absl::Status ApplyLastRead() {
    return last_read_.ok() ? apply_(*last_read_) : last_read_.status();
  }

  const std::function<absl::StatusOr<Content>()> read_;
  const std::function<absl::Status(const Content&)> apply_;
  absl::StatusOr<Content> last_read_;
  bool changed_ = false;
};

}  // namespace kiln

#endif  // KILN_SERVER_AUTH_RELOADER_H_
