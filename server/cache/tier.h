#ifndef KILN_SERVER_CACHE_TIER_H_
#define KILN_SERVER_CACHE_TIER_H_

#include <cstdint>
#include <memory>
#include <string_view>

namespace kiln {
namespace stored {
class Record;
}

// Records never change, and a reference keeps one alive after its eviction.
using RecordPtr = std::shared_ptr<const stored::Record>;

// As v1::Stats::Tier.
struct TierStats {
  std::string_view name;
  int64_t entries = 0;
  int64_t bytes = 0;
  int64_t capacity_bytes = 0;
  int64_t hits = 0;
  int64_t evictions = 0;
  int64_t damaged = 0;
  int64_t failures = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_TIER_H_
