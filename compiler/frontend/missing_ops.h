#ifndef KILN_COMPILER_FRONTEND_MISSING_OPS_H_
#define KILN_COMPILER_FRONTEND_MISSING_OPS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace kiln {

// Collects the ops of a model that an importer lacks, so that the user learns of all at once.
class MissingOps {
 public:
  void Add(std::string_view op, std::string_view node);

  // OK if there is none. Otherwise an Unimplemented error that lists each op with its first node.
  absl::Status status() const;

 private:
  struct Uses {
    std::string first_node;
    int64_t count = 0;
  };

  std::map<std::string, Uses, std::less<>> ops_;
};

}  // namespace kiln

#endif  // KILN_COMPILER_FRONTEND_MISSING_OPS_H_
