#ifndef KILN_SERVER_CACHE_SHARING_OPTIONS_H_
#define KILN_SERVER_CACHE_SHARING_OPTIONS_H_

#include <string>

#include "absl/status/status.h"
#include "process/command_line.h"
#include "server/cache/cache.h"
#include "server/cache/shared_tier.h"

namespace kiln {

// The server's options for the shared tier and the signing key.
class SharingOptions {
 public:
  // This object must outlive the line's parsing.
  void Declare(CommandLine& line);
  // An error if they are malformed or name a file that cannot be used. A store that does not answer
  // is no error.
  absl::Status ApplyTo(Cache::Options& cache, int workers) const;

 private:
  std::string url_;
  std::string signing_key_file_;
  SharedTier::Options shared_;
};

}  // namespace kiln

#endif  // KILN_SERVER_CACHE_SHARING_OPTIONS_H_
