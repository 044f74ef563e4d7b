#include "process/byte_size.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace kiln {

std::optional<int64_t> ParseByteSize(std::string_view text) {
  const std::string upper = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(text));
  std::string_view rest = absl::StripSuffix(upper, "B");
  const bool binary = absl::ConsumeSuffix(&rest, "I");
  const int power = rest.empty() ? 0 : std::string_view("KMGT").find(rest.back()) + 1;
  if (power > 0) rest.remove_suffix(1);
  double number = 0;
  if ((binary && power == 0) || !absl::SimpleAtod(rest, &number)) return std::nullopt;
  const double bytes = number * std::pow(binary ? 1024 : 1000, power);
  if (!(bytes >= 0 && bytes < 0x1p62)) return std::nullopt;
  return static_cast<int64_t>(bytes);
}

std::string FormatByteSize(int64_t bytes) {
  constexpr std::string_view kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  double number = bytes;
  int unit = 0;
  for (; number >= 1024 && unit < 4; ++unit) number /= 1024;
  return absl::StrFormat("%.4g%s", number, kUnits[unit]);
}

}  // namespace kiln
