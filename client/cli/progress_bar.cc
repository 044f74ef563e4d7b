#include "client/cli/progress_bar.h"

#include <unistd.h>

#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace kiln {
namespace {

constexpr int kWidth = 30;
constexpr absl::Duration kRedrawInterval = absl::Milliseconds(50);

}  // namespace

ProgressBar::ProgressBar(int total) : total_(total), enabled_(isatty(STDERR_FILENO)) { Draw(); }

void ProgressBar::Advance() {
  ++done_;
  if (!visible_ || absl::Now() >= next_draw_) Draw();
}

void ProgressBar::Print(std::FILE* stream, std::string_view text) {
  if (visible_ && isatty(fileno(stream))) Erase();
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

void ProgressBar::Draw() {
  if (!enabled_) return;
  const std::string filled(int64_t{kWidth} * done_ / total_, '#');
  absl::FPrintF(stderr, "\r[%-*s] %d/%d", kWidth, filled, done_, total_);
  visible_ = true;
  next_draw_ = absl::Now() + kRedrawInterval;
}

void ProgressBar::Erase() {
  if (visible_) std::fputs("\r\033[K", stderr);
  visible_ = false;
}

}  // namespace kiln
