#include "client/cli/cache/why_missed.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/attempt.h"
#include "client/cli/cache/tools.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/outline.h"
#include "proto/cache.grpc.pb.h"
#include "tensor/tensor_proto.h"

namespace kiln {
namespace {

using cache_tools::Ago;
using cache_tools::Counted;
using Relative = v1::ExplainResponse::Relative;

constexpr absl::Duration kTimeout = absl::Seconds(30);
constexpr size_t kMaxInputsShown = 4;
constexpr size_t kDigestDigits = 12;

// The user's graph for its names, and the canonical one for its symbols.
struct Request {
  const Graph& named;
  const Graph& canonical;
};

struct Comparison {
  std::vector<std::string> differences;
  // The fewer that differ, the nearer.
  size_t inputs = 0;
  const Relative* relative = nullptr;
};

std::string Contrast(std::string_view ours, std::string_view theirs) {
  return absl::StrCat(ours.empty() ? "none" : ours, " here, ", theirs.empty() ? "none" : theirs,
                      " there");
}

void CompareGraphs(const Request& request, const v1::Program& other, Comparison& comparison) {
  std::vector<std::string> inputs;
  bool shapes = false;
  for (int i = 0; i < std::min(request.canonical.input_count, other.inputs_size()); ++i) {
    const TensorType& ours = request.canonical[i].type.tensor;
    const absl::StatusOr<TensorType> theirs = FromProto(other.inputs(i));
    if (!theirs.ok() || *theirs == ours) continue;
    shapes |= theirs->shape != ours.shape;
    if (++comparison.inputs > kMaxInputsShown) continue;
    const std::string& name = request.named[i].name;
    inputs.push_back(absl::StrCat(name.empty() ? absl::StrCat("input ", i) : name, " is ",
                                  Contrast(ours.ToString(), theirs->ToString())));
  }
  if (comparison.inputs > inputs.size()) {
    inputs.push_back(absl::StrCat("and ", comparison.inputs - inputs.size(), " more"));
  }
  comparison.differences.push_back(
      inputs.empty() ? "other constants, attributes or operands, with the same ops and inputs"
                     : absl::StrCat(shapes ? "other shapes: " : "other element types: ",
                                    absl::StrJoin(inputs, "; ")));
}

Comparison Compare(const Request& request, const v1::CacheEntry& wanted, const Relative& relative) {
  Comparison comparison = {.relative = &relative};
  const v1::CacheEntry& other = relative.entry();
  const auto note = [&](std::string_view what, std::string_view ours, std::string_view theirs,
                        size_t shown = std::string_view::npos) {
    if (ours == theirs) return;
    comparison.differences.push_back(absl::StrCat(
        "other ", what, ": ", Contrast(ours.substr(0, shown), theirs.substr(0, shown))));
  };
  if (!relative.same_graph()) CompareGraphs(request, other.program(), comparison);
  note("target", wanted.target(), other.target());
  note("flags", wanted.flags(), other.flags());
  if (wanted.target() == other.target()) {
    note("Ascend toolchain", wanted.toolchain(), other.toolchain(), kDigestDigits);
  }
  note("compiler build", wanted.build(), other.build(), kDigestDigits);
  return comparison;
}

std::optional<Comparison> Nearest(const Request& request, const v1::ExplainResponse& response) {
  const v1::CacheEntry& wanted = response.wanted();
  const auto distance = [](const Comparison& comparison) {
    const Relative& relative = *comparison.relative;
    return std::tuple(comparison.differences.size(), !relative.same_graph(), comparison.inputs,
                      -relative.entry().created_micros());
  };
  std::optional<Comparison> nearest;
  for (const Relative& relative : response.relatives()) {
    if (!wanted.kind().empty() && relative.entry().created_micros() > wanted.created_micros())
      continue;
    Comparison comparison = Compare(request, wanted, relative);
    if (!nearest || distance(comparison) < distance(*nearest)) nearest = std::move(comparison);
  }
  return nearest;
}

std::string Account(const Request& request, const v1::ExplainResponse& response) {
  const v1::CacheEntry& wanted = response.wanted();
  const bool cached = !wanted.kind().empty();
  std::string text = cached ? absl::StrCat("Cache: hit. The program was compiled ",
                                           Ago(wanted.created_micros()), ".")
                            : "Cache: miss.";
  if (response.missing_kernels() > 0) {
    absl::StrAppend(&text, " Of its kernels, ", Counted(response.missing_kernels(), "was", "were"),
                    " evicted, and will be compiled again.");
  }
  if (const std::optional<Comparison> nearest = Nearest(request, response)) {
    absl::StrAppendFormat(&text, " %s nearest cached program, compiled %s, %s\n  %s",
                          cached ? "That request missed: the" : "The",
                          Ago(nearest->relative->entry().created_micros()), cached ? "had" : "has",
                          absl::StrJoin(nearest->differences, "\n  "));
  } else if (!cached) {
    text += " No program with these ops is cached: the graph is new here, or was evicted.";
  }
  if (!cached && response.store_unreachable())
    text += "\nThe server cannot reach its shared cache.";
  if (!cached && response.other_signing_keys()) {
    text += "\nSome replicas have another signing key than this one, which cannot use their work.";
  }
  return text + "\n";
}

}  // namespace

absl::StatusOr<std::string> WhyMissed(const Connection::Options& server, const Graph& graph,
                                      const CompileOptions& options) {
  std::optional<Graph> functional;
  if (!IsFunctional(graph)) {
    ABSL_ASSIGN_OR_RETURN(functional, Functionalize(graph));
  }
  const Graph& named = functional ? *functional : graph;
  const Graph canonical = Canonicalize(named).graph;
  ABSL_ASSIGN_OR_RETURN(const Target target, ResolveTarget(options.target));
  v1::ExplainRequest question;
  question.set_digest(absl::BytesToHexString(Digest(canonical)));
  question.set_outline(absl::BytesToHexString(OutlineDigest(canonical)));
  question.set_target(Name(target));
  question.set_flags(options.flags);

  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, Connection::Open(server));
  const absl::Time deadline = absl::Now() + std::min(options.timeout, kTimeout);
  v1::ExplainResponse response;
  ABSL_RETURN_IF_ERROR(connection->Retry({deadline}, [&](Attempt& attempt) {
    return attempt.Call(&v1::Cache::Stub::AsyncExplain, question, &response);
  }));
  return Account({named, canonical}, response);
}

}  // namespace kiln
