// kiln cache ls, show, verify and prune.

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/attempt.h"
#include "client/cli/cache/tools.h"
#include "client/cli/json_string.h"
#include "compiler/frontend/load.h"
#include "compiler/ir/text.h"
#include "process/byte_size.h"
#include "proto/cache.grpc.pb.h"
#include "tensor/tensor_proto.h"

namespace kiln::cache_tools {
namespace {

// The copies of one entry.
struct Merged {
  v1::CacheEntry entry;
  std::vector<std::string> tiers;
  std::vector<std::string> damaged_in;
  bool other_build = false;
};

bool IsDamaged(const v1::CacheEntry& entry) { return entry.kind() == "damaged"; }

// `visit` gets each copy, and the server's own build. `restart` comes before each server's first.
absl::Status Walk(Context& context, std::string_view prefix, bool details,
                  absl::FunctionRef<void()> restart,
                  absl::FunctionRef<void(const v1::CacheEntry&, std::string_view)> visit) {
  v1::ListEntriesRequest request;
  request.set_prefix(prefix);
  request.set_local(context.local);
  request.set_details(details);
  return context.Retry([&](Attempt& attempt) {
    restart();
    PendingCall call(&attempt);
    const auto stream = v1::Cache::Stub(attempt.channel).List(call.context(), request);
    for (v1::ListEntriesResponse page; stream->Read(&page);) {
      for (const v1::CacheEntry& entry : page.entries()) visit(entry, page.build());
    }
    return call.Explain(stream->Finish());
  });
}

absl::StatusOr<std::vector<Merged>> Collect(Context& context, std::string_view prefix,
                                            bool details) {
  std::vector<Merged> all;
  absl::flat_hash_map<std::string, size_t> positions;
  const auto restart = [&] { all.clear(), positions.clear(); };
  ABSL_RETURN_IF_ERROR(Walk(
      context, prefix, details, restart, [&](const v1::CacheEntry& copy, std::string_view build) {
        const auto [position, is_new] = positions.try_emplace(copy.key(), all.size());
        Merged& merged = is_new ? all.emplace_back() : all[position->second];
        // Memory does not know when an entry was used.
        const bool dated = !is_new && merged.entry.tier() != "memory";
        const int64_t used = std::max(copy.used_micros(), dated ? merged.entry.used_micros() : 0);
        if (is_new || !IsDamaged(copy)) {
          merged.entry = copy;
          merged.other_build = !IsDamaged(copy) && copy.build() != build;
        }
        merged.entry.set_used_micros(used);
        (IsDamaged(copy) ? merged.damaged_in : merged.tiers).push_back(copy.tier());
      }));
  return all;
}

std::string Timestamp(int64_t micros) {
  return absl::FormatTime("%FT%TZ", absl::FromUnixMicros(micros), absl::UTCTimeZone());
}

std::string JsonList(const std::vector<std::string>& texts) {
  const auto quote = [](std::string* out, std::string_view text) { *out += JsonString(text); };
  return absl::StrCat("[", absl::StrJoin(texts, ", ", quote), "]");
}

std::string JsonMembers(const Merged& merged) {
  const v1::CacheEntry& entry = merged.entry;
  std::string json = absl::StrFormat(
      R"("key": %s, "kind": %s, "bytes": %d, "tiers": %s, "damaged_in": %s, "used": "%s")",
      JsonString(entry.key()), JsonString(entry.kind()), entry.bytes(), JsonList(merged.tiers),
      JsonList(merged.damaged_in), Timestamp(entry.used_micros()));
  if (IsDamaged(entry)) return json;
  return json +
         absl::StrFormat(
             R"(, "created": "%s", "compile_seconds": %.6f, "build": %s, "other_build": %v, )"
             R"("target": %s, "name": %s, "flags": %s, "toolchain": %s)",
             Timestamp(entry.created_micros()), entry.compile_micros() / 1e6,
             JsonString(entry.build()), merged.other_build, JsonString(entry.target()),
             JsonString(entry.name()), JsonString(entry.flags()), JsonString(entry.toolchain()));
}

std::string Label(const Merged& merged) {
  std::vector<std::string> words;
  const v1::CacheEntry& entry = merged.entry;
  if (entry.kind() == "program")
    words.push_back(Counted(entry.kernel_count(), "kernel", "kernels"));
  if (!entry.name().empty()) words.push_back(entry.name());
  if (merged.other_build) words.push_back("(other build)");
  for (const std::string& tier : merged.damaged_in) words.push_back("(damaged: " + tier + ")");
  return absl::StrJoin(words, " ");
}

std::vector<std::string> TypeNames(
    const google::protobuf::RepeatedPtrField<v1::TensorType>& types) {
  std::vector<std::string> names;
  for (const v1::TensorType& proto : types) {
    const absl::StatusOr<TensorType> type = FromProto(proto);
    names.push_back(type.ok() ? type->ToString() : "?");
  }
  return names;
}

// A kernel's body as IR text, or whatever text the entry holds.
std::string Content(const v1::CacheEntry& entry) {
  if (entry.body().empty()) return entry.text();
  const absl::StatusOr<Graph> body = DecodeGraph(entry.body(), GraphFormat::kBinaryProto);
  return body.ok() ? ToText(*body) : absl::StrCat("# unreadable: ", body.status().message(), "\n");
}

void PrintDetailsAsJson(const Merged& merged) {
  const v1::Program& program = merged.entry.program();
  const auto kernel_json = [](std::string* out, const v1::KernelReference& kernel) {
    absl::StrAppendFormat(out, R"({"name": %s, "key": %s})", JsonString(kernel.name()),
                          JsonString(kernel.key()));
  };
  absl::PrintF("{%s, \"inputs\": %s, \"outputs\": %s, \"kernels\": [%s], \"content\": %s}\n",
               JsonMembers(merged), JsonList(TypeNames(program.inputs())),
               JsonList(TypeNames(program.outputs())),
               absl::StrJoin(program.kernels(), ", ", kernel_json),
               JsonString(Content(merged.entry)));
}

void PrintDetails(const Merged& merged) {
  const v1::CacheEntry& entry = merged.entry;
  const auto print = [](std::string_view label, std::string_view value) {
    if (!value.empty()) absl::PrintF("%-13s %s\n", label, value);
  };
  print("key", entry.key());
  print("kind", entry.kind());
  print("name", entry.name());
  print("target", entry.target());
  print("flags", entry.flags());
  print("toolchain", entry.toolchain());
  print("build", entry.build() + (merged.other_build ? " (not the server's)" : ""));
  print("size", FormatByteSize(entry.bytes()));
  print("tiers", absl::StrJoin(merged.tiers, ", "));
  print("damaged in", absl::StrJoin(merged.damaged_in, ", "));
  print("used", Timestamp(entry.used_micros()));
  if (IsDamaged(entry)) return;
  print("created", Timestamp(entry.created_micros()));
  print("compile time", absl::FormatDuration(absl::Microseconds(entry.compile_micros())));
  print("inputs", absl::StrJoin(TypeNames(entry.program().inputs()), ", "));
  print("outputs", absl::StrJoin(TypeNames(entry.program().outputs()), ", "));
  for (const v1::KernelReference& kernel : entry.program().kernels()) {
    print("kernel", absl::StrCat(kernel.key(), " ", kernel.name()));
  }
  if (const std::string content = Content(entry); !content.empty()) {
    absl::PrintF("\n%s%s", content, content.ends_with('\n') ? "" : "\n");
  }
}

}  // namespace

absl::Status List(CommandLine& line) {
  Context context(line);
  std::string prefix;
  line.Option("--key", &prefix, "Only the entries whose keys start with this", "PREFIX");
  line.Parse();
  ABSL_RETURN_IF_ERROR(context.Connect());
  ABSL_ASSIGN_OR_RETURN(std::vector<Merged> all, Collect(context, prefix, /*details=*/false));
  std::ranges::stable_sort(all, std::ranges::greater(),
                           [](const Merged& merged) { return merged.entry.used_micros(); });
  if (context.json) {
    for (const Merged& merged : all) absl::PrintF("{%s}\n", JsonMembers(merged));
    return absl::OkStatus();
  }
  constexpr char kRow[] = "%-64s  %-9s %-12s %9s %9s  %-18s %s\n";
  if (!all.empty()) absl::PrintF(kRow, "KEY", "KIND", "TARGET", "SIZE", "USED", "TIERS", "NAME");
  int64_t bytes = 0;
  for (const Merged& merged : all) {
    const v1::CacheEntry& entry = merged.entry;
    absl::PrintF(kRow, entry.key(), entry.kind(), entry.target(), FormatByteSize(entry.bytes()),
                 Ago(entry.used_micros()), absl::StrJoin(merged.tiers, ","), Label(merged));
    bytes += entry.bytes();
  }
  absl::PrintF("%s, %s\n", Counted(all.size(), "entry", "entries"), FormatByteSize(bytes));
  return absl::OkStatus();
}

absl::Status Show(CommandLine& line) {
  std::string prefix;
  line.Argument("KEY", &prefix, "An entry's key, or enough of its start");
  Context context(line);
  line.Parse();
  if (prefix.empty()) return absl::InvalidArgumentError("the key is empty");
  ABSL_RETURN_IF_ERROR(context.Connect());
  ABSL_ASSIGN_OR_RETURN(std::vector<Merged> all, Collect(context, prefix, /*details=*/false));
  if (all.size() == 1) {
    ABSL_ASSIGN_OR_RETURN(all, Collect(context, all[0].entry.key(), /*details=*/true));
  }
  if (all.empty()) return absl::NotFoundError("no entry's key starts with " + prefix);
  if (all.size() > 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%1$d keys start with %2$s: 'kiln cache ls --key=%2$s' lists them", all.size(), prefix));
  }
  (context.json ? PrintDetailsAsJson : PrintDetails)(all[0]);
  return absl::OkStatus();
}

absl::Status Verify(CommandLine& line) {
  Context context(line);
  line.Parse();
  ABSL_RETURN_IF_ERROR(context.Connect());
  int64_t checked = 0;
  std::vector<std::string> damaged;
  const auto restart = [&] { checked = 0, damaged.clear(); };
  ABSL_RETURN_IF_ERROR(Walk(
      context, "", /*details=*/false, restart, [&](const v1::CacheEntry& copy, std::string_view) {
        // Nothing enters memory unverified.
        checked += copy.tier() != "memory";
        if (!IsDamaged(copy)) return;
        damaged.push_back(context.json
                              ? absl::StrFormat(R"({"key": %s, "tier": %s})",
                                                JsonString(copy.key()), JsonString(copy.tier()))
                              : absl::StrFormat("damaged %s %s\n", copy.key(), copy.tier()));
      }));
  if (context.json) {
    absl::PrintF("{\"checked\": %d, \"damaged\": [%s]}\n", checked, absl::StrJoin(damaged, ", "));
  } else {
    absl::PrintF("%schecked %s: %s\n", absl::StrJoin(damaged, ""),
                 Counted(checked, "stored entry", "stored entries"),
                 damaged.empty() ? "all sound" : absl::StrCat(damaged.size(), " damaged"));
  }
  if (damaged.empty()) return absl::OkStatus();
  return absl::DataLossError(
      "a damaged entry is never used, and is replaced when it is next needed; "
      "'kiln cache prune' removes them now");
}

absl::Status Prune(CommandLine& line) {
  Context context(line);
  std::vector<std::string> prefixes;
  absl::Duration unused = absl::InfiniteDuration();
  std::string max_size;
  bool all = false, other_builds = false, dry_run = false;
  line.Flag("--all", &all, "Everything");
  line.Option("--key", &prefixes, "Entries whose keys start with this; may be repeated", "PREFIX");
  line.Flag("--other-builds", &other_builds, "Entries of other compiler builds than the server's");
  line.Option("--older-than", &unused,
              "Entries that have not been used for this long, such as 72h");
  line.Option("--max-size", &max_size, "The least recently used, until the rest fit", "SIZE");
  line.Flag("--dry-run", &dry_run, "Only say how much would go");
  line.Parse();

  v1::PruneRequest request;
  request.set_all(all);
  request.mutable_prefixes()->Add(prefixes.begin(), prefixes.end());
  request.set_other_builds(other_builds);
  if (unused != absl::InfiniteDuration()) request.set_unused_seconds(absl::ToDoubleSeconds(unused));
  if (!max_size.empty()) request.set_max_bytes(ParseByteSize(max_size).value_or(-1));
  if (request.max_bytes() < 0) {
    return absl::InvalidArgumentError("--max-size: '" + max_size + "' is not a size such as 10GiB");
  }
  request.set_local(context.local);
  request.set_dry_run(dry_run);
  ABSL_RETURN_IF_ERROR(context.Connect());
  v1::PruneResponse removed;
  ABSL_RETURN_IF_ERROR(context.Retry([&](Attempt& attempt) {
    return attempt.Call(&v1::Cache::Stub::AsyncPrune, request, &removed);
  }));
  if (context.json) {
    absl::PrintF("{\"entries\": %d, \"bytes\": %d, \"dry_run\": %v}\n", removed.entries(),
                 removed.bytes(), dry_run);
  } else {
    absl::PrintF("%s %s, %s\n", dry_run ? "would remove" : "removed",
                 Counted(removed.entries(), "entry", "entries"), FormatByteSize(removed.bytes()));
  }
  return absl::OkStatus();
}

}  // namespace kiln::cache_tools
