#ifndef KILN_CLIENT_CLI_PROGRESS_BAR_H_
#define KILN_CLIENT_CLI_PROGRESS_BAR_H_

#include <cstdio>
#include <string_view>

#include "absl/time/time.h"

namespace kiln {

// A bar on the last line of the error stream, if that is a terminal. Not thread-safe.
class ProgressBar {
 public:
  explicit ProgressBar(int total);
  ~ProgressBar() { Erase(); }

  void Advance();
  // Writes above the bar.
  void Print(std::FILE* stream, std::string_view text);

 private:
  void Draw();
  void Erase();

  const int total_;
  const bool enabled_;
  int done_ = 0;
  bool visible_ = false;
  absl::Time next_draw_;
};

}  // namespace kiln

#endif  // KILN_CLIENT_CLI_PROGRESS_BAR_H_
