#ifndef KILN_SERVER_OBSERVE_REQUEST_H_
#define KILN_SERVER_OBSERVE_REQUEST_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace kiln {

// What a request had the server do.
struct Work {
  enum Cache : uint8_t { kHit, kJoined, kMiss };
  static constexpr std::array<const char*, 3> kCacheNames = {"hit", "joined", "miss"};

  std::string_view target;
  // The first program's key, in hexadecimal.
  std::string program;
  // Graphs that got a program, graphs that got an error, and digests that were not known.
  int64_t graphs = 0, errors = 0, unknown_digests = 0;
  // The programs' kernels, by how they were come by.
  int64_t hits = 0, misses = 0, joins = 0;
  // The worst that any of their plans or kernels fared.
  Cache cache = kHit;
  // How long workers once took to make what the request did not have to.
  absl::Duration saved;
  int64_t launches = 0;
  // The first error of a graph or a launch. The call itself may have succeeded.
  absl::Status error;

  void Add(const Work& other) {
    if (program.empty()) program = other.program;
    graphs += other.graphs;
    errors += other.errors;
    unknown_digests += other.unknown_digests;
    hits += other.hits;
    misses += other.misses;
    joins += other.joins;
    cache = std::max(cache, other.cache);
    saved += other.saved;
    launches += other.launches;
    error.Update(other.error);
  }
};

// One RPC that has ended.
struct Request {
  std::string id;
  // One of a fixed few, as it is a metric's label.
  std::string_view method;
  absl::Time start;
  absl::Duration duration;
  // The call's own error, or else its work's.
  absl::Status status;
  // The token's name, and the client's address.
  std::string caller, peer;
  // What the client says it is. Any bytes.
  std::string job, rank;
  Work work;
};

// gRPC's name for a code, such as "INVALID_ARGUMENT".
inline std::string_view Name(absl::StatusCode code) { return absl::StatusCodeToStringView(code); }

// One JSON object on one line, as docs/monitoring.md describes it. Empty fields are left out.
std::string ToJson(const Request& request);

// The same for something that the server has to say, at a `level` such as "warning".
std::string MessageToJson(absl::Time time, std::string_view level, std::string_view message);

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_REQUEST_H_
