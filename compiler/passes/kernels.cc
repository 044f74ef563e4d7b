#include "compiler/passes/kernels.h"

#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "compiler/aclnn/op_kernel.h"
#include "compiler/info/writer.h"
#include "compiler/ir/canonical.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/cse.h"
#include "compiler/passes/flatten.h"
#include "compiler/passes/fold.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/split.h"

namespace kiln {
namespace {

// Each round needs a rule that only the previous round's merges enabled. Two are nearly always
// enough.
constexpr int kMaxCleaningRounds = 16;

absl::Status Clean(Graph& body, const PassContext& context) {
  const Flags& flags = context.flags;
  ABSL_RETURN_IF_ERROR(FlattenBody(body));
  for (int round = 0; round < kMaxCleaningRounds; ++round) {
    const NodeId size = body.size();
    if (flags.Runs("fold")) ABSL_RETURN_IF_ERROR(FoldConstants(body, context));
    if (flags.Runs("simplify")) ABSL_RETURN_IF_ERROR(Simplify(body, context));
    if (flags.Runs("cse")) ABSL_RETURN_IF_ERROR(EliminateCommonSubexpressions(body, context));
    ABSL_RETURN_IF_ERROR(EliminateDeadCode(body, context));
    if (body.size() == size) break;
  }
  return absl::OkStatus();
}

class KernelAssigner {
 public:
  KernelAssigner(LaunchList& list, const PassContext& context) : list_(list), context_(context) {
    for (const RejectedKernel& kernel : context.rejected)
      rejections_[kernel.digest] = kernel.reason;
  }

  absl::Status Run() {
    std::vector<Launch> pending = std::exchange(list_.launches, {});
    list_.launches.reserve(pending.size());
    absl::c_reverse(pending);
    while (!pending.empty()) {
      Launch launch = std::move(pending.back());
      pending.pop_back();
      ABSL_ASSIGN_OR_RETURN(Canonical canonical, CanonicalBody(launch));
      std::string digest = Digest(canonical.graph);
      if (rejections_.contains(digest)) {
        ABSL_ASSIGN_OR_RETURN(std::vector<Launch> pieces, SplitRejected(launch, digest));
        std::move(pieces.rbegin(), pieces.rend(), std::back_inserter(pending));
        continue;
      }
      for (const std::string& symbol : canonical.source_symbols)
        launch.symbols.push_back(Dim::Symbol(symbol));
      launch.kernel = Intern(std::move(canonical.graph), std::move(digest));
      list_.launches.push_back(std::move(launch));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Canonical> CanonicalBody(Launch& launch) const {
    // A plain op stays as it is in the planned graph, and only its kernel is expanded.
    Graph copy;
    Graph& body = launch.kind == Launch::Kind::kPlain ? (copy = launch.body) : launch.body;
    if (!FindAclnnOp(body, context_.target)) ABSL_RETURN_IF_ERROR(Clean(body, context_));
    if (!list_.constraints.empty() || !body.constraints.empty()) {
      // The program checks all constraints. A kernel states just those that its own ops imply.
      body.constraints.clear();
      ABSL_ASSIGN_OR_RETURN(body, Rebuild(body));
    }
    return Canonicalize(body);
  }

  int Intern(Graph body, std::string digest) {
    const auto [entry, is_new] = positions_.try_emplace(digest, list_.kernels.size());
    if (is_new) {
      const Node* call = FindAclnnOp(body, context_.target);
      std::string name = call ? AclnnName(*call) : WriteKernelInfo(body, context_.target).name;
      list_.kernels.push_back({std::move(body), std::move(digest), std::move(name)});
    }
    return entry->second;
  }

  absl::StatusOr<std::vector<Launch>> SplitRejected(const Launch& launch,
                                                    const std::string& digest) {
    const std::string_view reason = rejections_.at(digest);
    const auto op = absl::c_find_if(launch.body.nodes, IsCountedOp);
    const int ops = KernelSize::Of(launch.body).ops;
    if (ops <= 1) {
      const std::string cause =
          absl::StrCat("cannot be compiled for ", Name(context_.target), ": ", reason);
      if (ops == 0) return absl::UnimplementedError(absl::StrCat("a copy ", cause));
      return NodeError(absl::StatusCode::kUnimplemented, *op, cause);
    }
    if (warned_.insert(digest).second) {
      list_.warnings.push_back(
          absl::StrCat("split a kernel of ", ops, " ops that the back end rejected: ", reason));
    }
    return Halve(launch, list_, context_);
  }

  LaunchList& list_;
  const PassContext& context_;
  // These go by digest.
  absl::flat_hash_map<std::string_view, std::string_view> rejections_;
  absl::flat_hash_map<std::string, int> positions_;
  absl::flat_hash_set<std::string> warned_;
};

}  // namespace

absl::Status AssignKernels(LaunchList& list, const PassContext& context) {
  return KernelAssigner(list, context).Run();
}

}  // namespace kiln
