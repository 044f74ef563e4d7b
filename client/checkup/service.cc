#include "client/checkup/service.h"

#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/checkup/machine.h"
#include "client/client.h"
#include "client/session.h"
#include "compiler/ir/text.h"
#include "process/byte_size.h"
#include "proto/compiler.pb.h"

namespace kiln::checkup {
namespace {

constexpr std::string_view kProbe = "graph probe(x: float32[n]) {\n  return Exp(Neg(x))\n}";
constexpr absl::Duration kCompileTime = absl::Minutes(2);

Finding Because(const absl::Status& status, Verdict verdict, std::string_view subject,
                std::string_view advice = {}) {
  return {verdict, subject, std::string(status.message()), advice};
}

Finding Unreachable(const absl::Status& status, bool embedded) {
  if (absl::IsUnauthenticated(status)) {
    return Because(status, Verdict::kFailed, "credentials",
                   "Set KILN_TOKEN_FILE if the server has tokens: on Kubernetes, from the Secret "
                   "RELEASE-client. Set KILN_TLS_CERT_FILE and KILN_TLS_KEY_FILE if it asks for a "
                   "certificate.");
  }
  return Because(status, Verdict::kFailed, "server",
                 embedded ? "Keep kiln-server, kiln-worker and kiln-executor beside kiln."
                          : "Check KILN_SERVER, and that a network policy lets this machine in. A "
                            "server with TLS needs KILN_TLS_CA_FILE, and KILN_TLS_SERVER_NAME if "
                            "its certificate has another name than the address.");
}

absl::Status CompileProbe(Client& client, std::string_view target) {
  ABSL_ASSIGN_OR_RETURN(Graph graph, ParseGraph(kProbe));
  const CompileOptions options = {
      .target = std::string(target), .parts = {.code = true}, .timeout = kCompileTime};
  return client.Compile({std::move(graph)}, options).status();
}

Finding CheckCompiler(Client& client, Target target, bool needed) {
  const std::string_view subject = IsAscend(target) ? "Ascend tools" : "compiler";
  const absl::Time start = absl::Now();
  const absl::Status status = CompileProbe(client, Name(target));
  if (status.ok()) {
    return {Verdict::kOk, subject,
            absl::StrFormat("a kernel for %s came in %.1f ms", Name(target),
                            absl::ToDoubleMilliseconds(absl::Now() - start))};
  }
  if (absl::IsPermissionDenied(status)) {
    return Because(status, Verdict::kFailed, "credentials", "Use a token with that role.");
  }
  if (absl::IsFailedPrecondition(status)) {
    return Because(status, needed ? Verdict::kFailed : Verdict::kNote, subject);
  }
  return Because(status, needed ? Verdict::kFailed : Verdict::kWarning, subject,
                 "The server's log may say more.");
}

void CheckExecutor(Connection& connection, Report report) {
  const absl::StatusOr<ExecutorTargets> offer = ListExecutorTargets(connection);
  if (absl::IsPermissionDenied(offer.status())) {
    return report(Because(offer.status(), Verdict::kNote, "executor",
                          "Only 'kiln run' and remote launches need it."));
  }
  if (!offer.ok()) return report(Because(offer.status(), Verdict::kFailed, "executor"));
  report({Verdict::kOk, "executor", "runs " + absl::StrJoin(offer->targets, ", ")});
  // An embedded server would repeat what is said of this machine's CANN.
  if (connection.is_embedded() && CheckCann().verdict == Verdict::kNote) return;
  for (const std::string& note : offer->notes) report({Verdict::kNote, "its cards", note});
}

Finding CheckTier(const v1::Stats::Tier& tier) {
  if (tier.name() == "shared" && tier.connected() == 0) {
    return {Verdict::kWarning, "its cache", "shared: out of reach, so this replica works alone",
            "Check the store, its password and its certificate. The server's log has the cause."};
  }
  if (tier.other_signing_keys() > 0) {
    return {Verdict::kWarning, "its cache", "shared: some replicas have another signing key",
            "They share nothing with this one. Give all the same --signing-key-file."};
  }
  if (tier.failures() == 0 && tier.damaged() == 0) {
    return {Verdict::kOk, "its cache",
            absl::StrCat(tier.name(), ": ", tier.entries(), " entries, ",
                         FormatByteSize(tier.bytes()))};
  }
  return {Verdict::kWarning, "its cache",
          absl::StrCat(tier.name(), ": ", tier.failures(), " failures and ", tier.damaged(),
                       " rejected entries since the server started"),
          "The server's log has the cause. Until it is mended, kernels are compiled again."};
}

}  // namespace

void CheckService(Connection::Options options, const std::string& target, Report report) {
  const absl::StatusOr<Target> needed = ResolveTarget(target);
  if (!needed.ok()) return report(Because(needed.status(), Verdict::kFailed, "target"));
  options.fallback = "none";
  const absl::StatusOr<std::unique_ptr<Client>> connected = Client::Connect(options);
  if (!connected.ok()) return report(Because(connected.status(), Verdict::kFailed, "settings"));
  Client& client = **connected;
  const bool embedded = client.connection().is_embedded();

  absl::StatusOr<v1::Stats> stats = client.GetStats();
  if (!stats.ok()) return report(Unreachable(stats.status(), embedded));
  report({Verdict::kOk, "server",
          absl::StrFormat("%s, build %.12s, %d of %d workers busy, %d graphs queued",
                          embedded ? "embedded, as KILN_SERVER is not set" : "it answers",
                          stats->build_digest(), stats->busy_workers(), stats->workers(),
                          stats->queued_graphs())});

  const Finding compiler = CheckCompiler(client, *needed, /*needed=*/true);
  const bool allowed = compiler.subject != "credentials";
  if (allowed && !embedded) report({Verdict::kOk, "credentials", "this client may compile"});
  report(compiler);
  if (allowed && !IsAscend(*needed)) {
    report(CheckCompiler(client, Target::kAscend910B2, /*needed=*/false));
  }
  CheckExecutor(client.connection(), report);

  // The compile has now tried every tier.
  stats = client.GetStats();
  if (!stats.ok()) return report(Unreachable(stats.status(), embedded));
  for (const v1::Stats::Tier& tier : stats->tiers()) report(CheckTier(tier));
}

}  // namespace kiln::checkup
