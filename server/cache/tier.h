#ifndef KILN_SERVER_CACHE_TIER_H_
#define KILN_SERVER_CACHE_TIER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "server/cache/key.h"

namespace kiln {
namespace stored {
class Record;
}

// Records never change, and a reference keeps one alive after its eviction.
using RecordPtr = std::shared_ptr<const stored::Record>;

// How many programs of one outline a tier offers for comparison with a request that missed.
inline constexpr int kMaxRelatives = 64;

struct KeyedRecord {
  Key key;
  RecordPtr record;
};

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
  int64_t connected = 0;
  int64_t round_trips = 0;
  int64_t leases = 0;
  int64_t waiting = 0;
  int64_t other_signing_keys = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_TIER_H_
