#ifndef KILN_COMPILER_FLAGS_H_
#define KILN_COMPILER_FLAGS_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

using NameSet = std::set<std::string, std::less<>>;

// The user's changes to a default list of ops.
struct OpListFlags {
  NameSet only;
  NameSet disable;
  NameSet enable;

  // A non-empty `only` is the whole answer. Otherwise `disable` beats `enable`, which beats the
  // default.
  bool Selects(std::string_view op, bool by_default) const;
};

// What a user may ask of the planner, in the words of MindSpore's `graph_kernel_flags`.
// docs/fusion.md describes each.
struct Flags {
  int opt_level = 2;
  int fusion_ops_level = 1;
  int composite_op_limit_size = 200;
  // Keeps each fused kernel within the 7 inputs and 5 outputs that GE registers.
  bool enable_ge_limits = false;
  OpListFlags expand_ops;
  OpListFlags cluster_ops;
  NameSet enable_pass;
  NameSet disable_pass;

  // What ParseFlags ignored, and why. Requests that share a cached program may differ in these, so
  // they are no part of a plan: whoever answers a request adds them.
  std::vector<std::string> warnings;

  // Whether the pass of that name runs. One that no flag can switch always does.
  bool Runs(std::string_view pass) const;

  // The settings that affect a plan, for cache keys. Spelling, order and ignored flags do not show,
  // the defaults give "", and ParseFlags reads it back to the same settings.
  std::string Canonical() const;
};

// Reads space-separated `--key=value` pairs. As in MindSpore, whatever is wrong only warns.
Flags ParseFlags(std::string_view text);

}  // namespace kiln

#endif  // KILN_COMPILER_FLAGS_H_
