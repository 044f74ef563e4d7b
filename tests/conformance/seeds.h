#ifndef KILN_TESTS_CONFORMANCE_SEEDS_H_
#define KILN_TESTS_CONFORMANCE_SEEDS_H_

#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace kiln {

struct SeedRange {
  uint64_t first = 0;
  uint64_t count = 0;
};

// KILN_SEEDS=FIRST:COUNT, or else the first few.
inline SeedRange SeedsToRun(uint64_t quick_count) {
  SeedRange range = {.count = quick_count};
  if (const char* text = std::getenv("KILN_SEEDS")) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, ':');
    CHECK(absl::SimpleAtoi(parts.first, &range.first) &&
          absl::SimpleAtoi(parts.second, &range.count));
  }
  return range;
}

}  // namespace kiln

#endif  // KILN_TESTS_CONFORMANCE_SEEDS_H_
