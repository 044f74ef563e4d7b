#include "server/cache_service.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "compiler/flags.h"
#include "proto/cache.grpc.pb.h"
#include "server/build_digest.h"
#include "server/cache/bundle.h"
#include "server/cache/inventory.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"
#include "server/keys.h"
#include "server/observe/observed_call.h"
#include "server/replies.h"

namespace kiln {
namespace {

using stored::Record;

// Of a page of a listing, and of the entries that an import stores together.
constexpr int kEntriesPerPage = 256;
constexpr int64_t kImportBatchBytes = 2 << 20;

absl::Status ClientGone() { return absl::CancelledError("the client has gone"); }

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), Printable(status.message())};
}

absl::StatusOr<std::string> ParsePrefix(std::string_view text) {
  std::string prefix = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (prefix.empty() || prefix.size() > 2 * Key::kSize ||
      !std::ranges::all_of(prefix, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a key or its start: a key has 64 hexadecimal digits"));
  }
  return prefix;
}

absl::StatusOr<std::vector<std::string>> ParsePrefixes(
    const google::protobuf::RepeatedPtrField<std::string>& texts) {
  std::vector<std::string> prefixes;
  for (const std::string& text : texts) {
    ABSL_ASSIGN_OR_RETURN(prefixes.emplace_back(), ParsePrefix(text));
  }
  return prefixes;
}

std::string_view TargetOf(const Record& record) {
  return record.has_plan() ? record.plan().target() : record.kernel().target();
}

void Describe(const Record& record, v1::CacheEntry& entry) {
  entry.set_kind(record.has_plan()        ? "program"
                 : record.has_kernel()    ? "kernel"
                 : record.has_toolchain() ? "toolchain"
                 : record.has_failure()   ? "failure"
                                          : "text");
  entry.set_created_micros(record.created_micros());
  entry.set_compile_micros(record.compile_micros());
  entry.set_build(record.build());
  entry.set_target(TargetOf(record));
  entry.set_name(record.kernel().name());
  entry.set_flags(Printable(record.plan().flags()));
  entry.set_toolchain(record.plan().toolchain());
  entry.set_kernel_count(record.plan().kernels_size());
}

void AddDetails(const Record& record, v1::CacheEntry& entry) {
  entry.set_body(record.kernel().body());
  entry.set_text(absl::StrCat(record.text(), record.toolchain(), record.failure().message()));
  if (!record.has_plan() || !entry.mutable_program()->ParseFromString(record.plan().program()))
    return;
  entry.mutable_program()->clear_launches();
  entry.mutable_program()->clear_temporaries();
}

void AddRelative(const Record& record, const Key& digest, v1::ExplainResponse& response) {
  v1::ExplainResponse::Relative& relative = *response.add_relatives();
  relative.set_same_graph(record.plan().graph_digest() == digest.bytes());
  v1::CacheEntry details;
  AddDetails(record, details);
  Describe(record, *relative.mutable_entry());
  *relative.mutable_entry()->mutable_program()->mutable_inputs() = details.program().inputs();
}

void Count(const Record& record, v1::BundleSummary& summary) {
  summary.set_programs(summary.programs() + record.has_plan());
  summary.set_kernels(summary.kernels() + record.has_kernel());
  summary.set_texts(summary.texts() + record.has_text());
  summary.set_other_builds(summary.other_builds() + (record.build() != BuildDigest()));
}

absl::Status ListEntries(Cache& cache, const v1::ListEntriesRequest& request,
                         grpc::ServerWriter<v1::ListEntriesResponse>& stream) {
  std::string prefix;
  if (!request.prefix().empty()) {
    ABSL_ASSIGN_OR_RETURN(prefix, ParsePrefix(request.prefix()));
  }
  ABSL_ASSIGN_OR_RETURN(Inventory inventory, cache.OpenInventory(request.local()));
  v1::ListEntriesResponse page;
  page.set_build(BuildDigest());
  const auto send = [&] {
    const bool sent = stream.Write(page);
    page.clear_entries();
    return sent ? absl::OkStatus() : ClientGone();
  };
  ABSL_RETURN_IF_ERROR(inventory.Walk(prefix, [&](const StoredEntry& stored) {
    v1::CacheEntry& entry = *page.add_entries();
    entry.set_key(stored.key.ToHex());
    entry.set_tier(stored.tier);
    entry.set_kind("damaged");
    entry.set_bytes(stored.bytes);
    entry.set_used_micros(absl::ToUnixMicros(stored.used));
    if (stored.record) Describe(*stored.record, entry);
    if (stored.record && request.details()) AddDetails(*stored.record, entry);
    return request.details() || page.entries_size() >= kEntriesPerPage ? send() : absl::OkStatus();
  }));
  return send();
}

absl::Status PruneEntries(Cache& cache, const grpc::ServerContext& context,
                          const v1::PruneRequest& request, v1::PruneResponse& response) {
  ABSL_ASSIGN_OR_RETURN(const auto prefixes, ParsePrefixes(request.prefixes()));
  if (!(request.unused_seconds() >= 0) || request.max_bytes() < 0) {
    return absl::InvalidArgumentError("a time or a size is negative");
  }
  const absl::Time cutoff = request.has_unused_seconds()
                                ? absl::Now() - absl::Seconds(request.unused_seconds())
                                : absl::InfinitePast();
  const auto doomed = [&](const StoredEntry& entry) -> absl::StatusOr<bool> {
    if (context.IsCancelled()) return ClientGone();
    const std::string key = entry.key.ToHex();
    return request.all() || entry.record == nullptr || entry.used < cutoff ||
           (request.other_builds() && entry.record->build() != BuildDigest()) ||
           std::ranges::any_of(
               prefixes, [&](const auto& prefix) { return key.starts_with(prefix); });
  };
  const auto max_bytes =
      request.has_max_bytes() ? std::optional(request.max_bytes()) : std::nullopt;
  ABSL_ASSIGN_OR_RETURN(Inventory inventory, cache.OpenInventory(request.local()));
  ABSL_ASSIGN_OR_RETURN(const Inventory::Removed removed,
                        inventory.Prune(doomed, max_bytes, request.dry_run()));
  response.set_entries(removed.entries);
  response.set_bytes(removed.bytes);
  return absl::OkStatus();
}

// Chooses a bundle's entries, each once.
class Exporter {
 public:
  Exporter(Inventory inventory, BundleWriter writer, std::string_view target)
      : inventory_(std::move(inventory)), writer_(std::move(writer)), target_(target) {}

  absl::Status AddMatches(std::string_view prefix) {
    bool matched = prefix.empty();
    ABSL_RETURN_IF_ERROR(inventory_.Walk(prefix, [&](const StoredEntry& entry) {
      matched = true;
      if (entry.record == nullptr) skipped_.insert(entry.key);
      return Add({entry.key, entry.record});
    }));
    if (matched) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("no entry's key starts with ", prefix));
  }

  absl::Status AddKernelsOfPrograms() {
    for (const Key& key : std::exchange(kernels_, {})) {
      if (added_.contains(key)) continue;
      ABSL_ASSIGN_OR_RETURN(RecordPtr record, inventory_.Read(key));
      ABSL_RETURN_IF_ERROR(Add({key, std::move(record)}));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::BundleSummary> Finish() {
    ABSL_RETURN_IF_ERROR(writer_.Finish());
    summary_.set_skipped(
        std::ranges::count_if(skipped_, [&](const Key& key) { return !added_.contains(key); }));
    return summary_;
  }

 private:
  absl::Status Add(const KeyedRecord& entry) {
    const RecordPtr& record = entry.record;
    if (!record || !IsPortable(*record) || (!target_.empty() && TargetOf(*record) != target_)) {
      return absl::OkStatus();
    }
    if (record->ByteSizeLong() > kMaxBundledRecordBytes) {
      skipped_.insert(entry.key);
      return absl::OkStatus();
    }
    if (!added_.insert(entry.key).second) return absl::OkStatus();
    for (const auto& kernel : record->plan().kernels())
      kernels_.insert(Key::FromBytes(kernel.key()));
    Count(*record, summary_);
    return writer_.Add(entry);
  }

  Inventory inventory_;
  BundleWriter writer_;
  const std::string_view target_;
  absl::flat_hash_set<Key> added_, skipped_, kernels_;
  v1::BundleSummary summary_;
};

absl::Status ExportBundle(Cache& cache, const v1::ExportRequest& request,
                          grpc::ServerWriter<v1::ExportResponse>& stream) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> prefixes, ParsePrefixes(request.prefixes()));
  if (prefixes.empty()) prefixes.emplace_back();
  std::string target;
  if (!request.target().empty()) {
    ABSL_ASSIGN_OR_RETURN(const Target parsed, ParseTarget(request.target()));
    target = Name(parsed);
  }
  ABSL_ASSIGN_OR_RETURN(SigningKey signer, cache.signing_key());
  ABSL_ASSIGN_OR_RETURN(Inventory inventory, cache.OpenInventory(request.local()));
  const auto send = [&](std::string bytes) {
    v1::ExportResponse response;
    response.set_data(std::move(bytes));
    return stream.Write(response) ? absl::OkStatus() : ClientGone();
  };
  Exporter exporter(std::move(inventory), BundleWriter(std::move(signer), send), target);
  for (const std::string& prefix : prefixes) ABSL_RETURN_IF_ERROR(exporter.AddMatches(prefix));
  ABSL_RETURN_IF_ERROR(exporter.AddKernelsOfPrograms());
  v1::ExportResponse last;
  ABSL_ASSIGN_OR_RETURN(*last.mutable_summary(), exporter.Finish());
  return stream.Write(last) ? absl::OkStatus() : ClientGone();
}

absl::Status ImportBundle(Cache& cache, grpc::ServerReader<v1::ImportRequest>& stream,
                          v1::BundleSummary& summary) {
  v1::ImportRequest message;
  stream.Read(&message);
  const bool dry_run = message.dry_run();
  ABSL_ASSIGN_OR_RETURN(SigningKey signer, cache.signing_key());
  ABSL_ASSIGN_OR_RETURN(Inventory inventory, cache.OpenInventory(message.local()));
  BundleReader reader(std::move(signer), [&, first = true]() mutable -> std::optional<std::string> {
    if (!std::exchange(first, false) && !stream.Read(&message)) return std::nullopt;
    return std::move(*message.mutable_data());
  });

  for (bool more = true; more;) {
    std::vector<KeyedRecord> batch;
    for (int64_t bytes = 0; bytes < kImportBatchBytes && batch.size() < kEntriesPerPage;) {
      ABSL_ASSIGN_OR_RETURN(std::optional<KeyedRecord> entry, reader.Next());
      more = entry.has_value();
      if (!more) break;
      Count(*entry->record, summary);
      bytes += entry->record->ByteSizeLong();
      batch.push_back(*std::move(entry));
    }
    if (dry_run) continue;
    ABSL_ASSIGN_OR_RETURN(const int64_t evicted, inventory.Store(batch));
    summary.set_evicted(summary.evicted() + evicted);
  }
  summary.set_skipped(reader.skipped());
  return absl::OkStatus();
}

absl::StatusOr<Settings> SettingsOf(Compiler& compiler, const v1::ExplainRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(request.target()));
  if (request.flags().size() > kMaxFlagsBytes) {
    return absl::ResourceExhaustedError("the flags are longer than the limit of 64 KiB");
  }
  Settings settings = {target, ParseFlags(request.flags()).Canonical()};
  if (IsAscend(target) && !request.omit_binaries()) {
    // All that a server without a toolchain can have is the program without binaries.
    settings.toolchain = compiler.IdentifyToolchain(NewFlow()).Wait().value_or(ToolchainIdentity());
  }
  return settings;
}

absl::Status ExplainMiss(Cache& cache, Compiler& compiler, const v1::ExplainRequest& request,
                         v1::ExplainResponse& response) {
  const auto digest = Key::FromHex(request.digest()), outline = Key::FromHex(request.outline());
  if (!digest || !outline) {
    return absl::InvalidArgumentError("a digest and an outline have 64 hexadecimal digits");
  }
  ABSL_ASSIGN_OR_RETURN(const Settings settings, SettingsOf(compiler, request));
  v1::CacheEntry& wanted = *response.mutable_wanted();
  wanted.set_target(Name(settings.target));
  wanted.set_flags(Printable(settings.flags));
  wanted.set_toolchain(settings.toolchain.digest);
  wanted.set_build(BuildDigest());

  if (const std::optional<TierStats> shared = cache.shared_stats()) {
    response.set_store_unreachable(!shared->connected);
    response.set_other_signing_keys(shared->other_signing_keys > 0);
  }
  ABSL_ASSIGN_OR_RETURN(Inventory inventory, cache.OpenInventory(response.store_unreachable()));
  const Key key = ProgramKey(BuildDigest(), digest->bytes(), settings);
  ABSL_ASSIGN_OR_RETURN(const RecordPtr program, inventory.Read(key));
  if (program) {
    Describe(*program, wanted);
    std::vector<Key> keys;
    for (const auto& kernel : program->plan().kernels())
      keys.push_back(Key::FromBytes(kernel.key()));
    response.set_missing_kernels(std::ranges::count(cache.Fetch(std::move(keys)).Wait(), nullptr));
  }
  return inventory.VisitRelatives(outline->bytes(), [&](const KeyedRecord& relative) {
    if (relative.key != key) AddRelative(*relative.record, *digest, response);
  });
}

class CacheService final : public v1::Cache::Service {
 public:
  CacheService(kiln::Cache* cache, Compiler* compiler, Monitor* monitor)
      : cache_(*cache), compiler_(*compiler), monitor_(*monitor) {}

 private:
  grpc::Status List(grpc::ServerContext* context, const v1::ListEntriesRequest* request,
                    grpc::ServerWriter<v1::ListEntriesResponse>* stream) override {
    ObservedCall call(&monitor_, context, "Cache.List");
    return call.End(ToGrpc(ListEntries(cache_, *request, *stream)));
  }
  grpc::Status Prune(grpc::ServerContext* context, const v1::PruneRequest* request,
                     v1::PruneResponse* response) override {
    ObservedCall call(&monitor_, context, "Cache.Prune");
    return call.End(ToGrpc(PruneEntries(cache_, *context, *request, *response)));
  }
  grpc::Status Export(grpc::ServerContext* context, const v1::ExportRequest* request,
                      grpc::ServerWriter<v1::ExportResponse>* stream) override {
    ObservedCall call(&monitor_, context, "Cache.Export");
    return call.End(ToGrpc(ExportBundle(cache_, *request, *stream)));
  }
  grpc::Status Import(grpc::ServerContext* context, grpc::ServerReader<v1::ImportRequest>* stream,
                      v1::ImportResponse* response) override {
    ObservedCall call(&monitor_, context, "Cache.Import");
    return call.End(ToGrpc(ImportBundle(cache_, *stream, *response->mutable_summary())));
  }
  grpc::Status Explain(grpc::ServerContext* context, const v1::ExplainRequest* request,
                       v1::ExplainResponse* response) override {
    ObservedCall call(&monitor_, context, "Cache.Explain");
    return call.End(ToGrpc(ExplainMiss(cache_, compiler_, *request, *response)));
  }

  kiln::Cache& cache_;
  Compiler& compiler_;
  Monitor& monitor_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewCacheService(Cache* cache, Compiler* compiler, Monitor* monitor) {
  return std::make_unique<CacheService>(cache, compiler, monitor);
}

}  // namespace kiln
