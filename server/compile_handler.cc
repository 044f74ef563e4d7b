#include "server/compile_handler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/flags.h"
#include "process/byte_size.h"
#include "proto/compiler.pb.h"
#include "server/build_digest.h"
#include "server/cache/record.pb.h"
#include "server/replies.h"
#include "server/unparsed_request.pb.h"

namespace kiln {
namespace {

using SourceProto = unparsed::CompileRequest::Source;
using Reply = CompileHandler::Reply;
using Format = Compiler::Source::Format;

// Each item costs far more memory here than it does on the wire.
constexpr int kMaxBatchItems = 100'000;

absl::Status CheckLimit(int count, int limit, std::string_view what) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the request has ", count, " ", what, ", and the limit is ", limit));
}

absl::StatusOr<Compiler::Source> TakeSource(SourceProto& proto, int64_t max_bytes) {
  Compiler::Source source = {.digest = Key::FromHex(proto.digest())};
  if (!source.digest && !proto.digest().empty()) {
    return absl::InvalidArgumentError("a digest must be 64 hexadecimal digits");
  }
  const auto take = [&](Format format, std::string* content) {
    source.format = format;
    source.content = std::move(*content);
  };
  if (proto.has_graph()) take(Format::kProto, proto.mutable_graph());
  if (proto.has_text()) take(Format::kText, proto.mutable_text());
  if (proto.has_kernel_info()) take(Format::kKernelInfo, proto.mutable_kernel_info());
  if (!source.digest && !source.format) {
    return absl::InvalidArgumentError("a source needs a digest, a graph, text or kernel info");
  }
  if (source.content.size() > max_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the graph takes ", source.content.size(),
        " bytes, more than the server's --max-graph-size=", FormatByteSize(max_bytes)));
  }
  return source;
}

WantedParts FromProto(const v1::KernelParts& parts) {
  return {parts.code(), parts.info(), parts.listing(), parts.source()};
}

void ToProto(const TierStats& tier, v1::Stats::Tier& proto) {
  proto.set_name(tier.name);
  proto.set_entries(tier.entries);
  proto.set_bytes(tier.bytes);
  proto.set_capacity_bytes(tier.capacity_bytes);
  proto.set_hits(tier.hits);
  proto.set_evictions(tier.evictions);
  proto.set_damaged(tier.damaged);
  proto.set_failures(tier.failures);
  proto.set_connected(tier.connected);
  proto.set_round_trips(tier.round_trips);
  proto.set_leases(tier.leases);
  proto.set_waiting(tier.waiting);
  proto.set_other_signing_keys(tier.other_signing_keys);
}

}  // namespace

// What the graphs of one request share.
struct CompileHandler::Batch {
  Settings settings;
  WantedParts parts;
  bool with_graph;
  Flow flow;
};

CompileHandler::CompileHandler(Executable worker_program, const Options& options, Monitor* monitor)
    : max_graph_bytes_(options.max_graph_bytes),
      monitor_(*monitor),
      cache_(options.cache),
      admission_(options.queue),
      workers_(std::move(worker_program), options.workers),
      compiler_(&cache_, &workers_, &admission_) {}

// The pool's threads and the shared tier's run the compiler's tasks, so they must end before it
// does.
CompileHandler::~CompileHandler() {
  workers_.Stop();
  if (cache_.shared()) cache_.shared()->Stop();
}

Task<absl::StatusOr<Reply>> CompileHandler::Compile(unparsed::CompileRequest request, Flow flow) {
  const absl::StatusOr<Target> target = ParseTarget(request.target());
  absl::Status status = target.status();
  status.Update(CheckLimit(request.sources_size(), kMaxBatchItems, "sources"));
  status.Update(CheckLimit(request.flags().size(), kMaxFlagsBytes, "bytes of flags"));
  v1::KernelParts parts;
  if (!parts.ParseFromString(request.parts())) {
    status.Update(absl::InvalidArgumentError("the request's parts are not a valid message"));
  }
  if (!status.ok()) co_return status;

  absl::StatusOr<ToolchainIdentity> toolchain = ToolchainIdentity();
  if (IsAscend(*target) && !request.omit_binaries()) {
    toolchain = co_await compiler_.IdentifyToolchain(flow);
  }
  const Flags flags = ParseFlags(request.flags());
  const auto batch = std::make_shared<const Batch>(
      Settings{*target, flags.Canonical(), toolchain.value_or(ToolchainIdentity())},
      FromProto(parts), !request.omit_graph(), flow);
  std::vector<Task<Reply>> results;
  for (SourceProto& source : *request.mutable_sources()) {
    results.push_back(CompileOne(
        toolchain.ok() ? TakeSource(source, max_graph_bytes_) : toolchain.status(), batch));
    results.back().Start();
  }

  WireMessage response;
  Work work = {.target = Name(*target)};
  for (const Task<Reply>& result : results) {
    const Reply& one = co_await result;
    response.Add(v1::CompileResponse::kResultsFieldNumber, one.message);
    work.Add(one.work);
  }
  for (const std::string& warning : flags.warnings) {
    response.Add(v1::CompileResponse::kWarningsFieldNumber, Printable(warning));
  }
  co_return Reply{std::move(response), std::move(work)};
}

Task<Reply> CompileHandler::CompileOne(absl::StatusOr<Compiler::Source> source,
                                       std::shared_ptr<const Batch> batch) {
  if (!source.ok()) co_return Reply{ErrorResult(source.status()), Count(source.status())};
  const auto compile = compiler_.Compile(*std::move(source), batch->settings, batch->flow);
  const absl::StatusOr<Compiler::Program>& program = co_await compile;
  Work work = Count(program);
  if (!program.ok()) co_return Reply{ErrorResult(program.status()), std::move(work)};

  WireMessage result = ProgramResult(*program, batch->with_graph);
  if (batch->parts.any()) {
    const auto kernels = KernelResults(&compiler_, program->kernel_keys(), program->kernels,
                                       batch->parts, batch->flow);
    for (const WireMessage& kernel : co_await kernels) {
      result.Add(v1::CompileResult::kKernelsFieldNumber, kernel);
    }
  }
  co_return Reply{std::move(result), std::move(work)};
}

Task<absl::StatusOr<Reply>> CompileHandler::GetKernels(v1::GetKernelsRequest request, Flow flow) {
  const absl::Status size = CheckLimit(request.keys_size(), kMaxBatchItems, "keys");
  if (!size.ok()) co_return size;
  // What is no key at all is looked up as one that nothing has.
  std::vector<Key> keys;
  for (const std::string& hex : request.keys()) keys.push_back(Key::FromHex(hex).value_or(Key()));
  const std::vector<RecordPtr> records = co_await cache_.Fetch(keys);
  const auto is_found = [&](int i) { return records[i] && records[i]->has_kernel(); };
  std::vector<Key> found_keys;
  std::vector<RecordPtr> found;
  for (int i = 0; i < keys.size(); ++i) {
    if (!is_found(i)) continue;
    found_keys.push_back(keys[i]);
    found.push_back(records[i]);
  }

  const auto describe = KernelResults(&compiler_, std::move(found_keys), std::move(found),
                                      FromProto(request.parts()), flow);
  auto next_found = (co_await describe).begin();
  WireMessage response;
  for (int i = 0; i < keys.size(); ++i) {
    response.Add(v1::GetKernelsResponse::kKernelsFieldNumber,
                 is_found(i) ? *next_found++
                             : ErrorResult(absl::NotFoundError(absl::StrCat(
                                   "no kernel is cached under the key '", request.keys(i), "'"))));
  }
  co_return Reply{std::move(response)};
}

Work CompileHandler::Count(const absl::StatusOr<Compiler::Program>& program) {
  if (absl::IsNotFound(program.status())) return {.unknown_digests = 1};
  if (!program.ok()) {
    ++errors_;
    return {.errors = 1, .error = program.status()};
  }
  Work work = {
      .program = program->key.ToHex(),
      .graphs = 1,
      .hits = std::ranges::count(program->outcomes, Compiler::Outcome::kHit),
      .misses = std::ranges::count(program->outcomes, Compiler::Outcome::kMiss),
      .joins = std::ranges::count(program->outcomes, Compiler::Outcome::kJoined),
      .saved = program->time_saved(),
  };
  if (work.joins > 0 || program->plan_outcome == Compiler::Outcome::kJoined)
    work.cache = Work::kJoined;
  if (work.misses > 0 || program->plan_outcome == Compiler::Outcome::kMiss)
    work.cache = Work::kMiss;
  ++graphs_;
  hits_ += work.hits;
  misses_ += work.misses;
  joins_ += work.joins;
  saved_micros_ += absl::ToInt64Microseconds(work.saved);
  return work;
}

void CompileHandler::GetStats(v1::Stats& stats) {
  stats.set_build_digest(BuildDigest());
  stats.set_uptime_seconds(absl::ToInt64Milliseconds(absl::Now() - start_) / 1000.0);
  stats.set_graphs(graphs_);
  stats.set_program_hits(compiler_.counters().program_hits);
  stats.set_errors(errors_);
  stats.set_refused(admission_.refused());
  stats.set_hits(hits_);
  stats.set_misses(misses_);
  stats.set_joins(joins_);
  stats.set_plans(compiler_.counters().plans.count());
  stats.set_compiles(compiler_.counters().compiles.count());
  stats.set_compile_seconds(compiler_.counters().plans.seconds() +
                            compiler_.counters().compiles.seconds());
  stats.set_saved_seconds(saved_micros_ / 1e6);
  stats.set_queued_jobs(workers_.queued());
  stats.set_queued_graphs(admission_.graphs());
  stats.set_workers(workers_.counters().running);
  stats.set_busy_workers(workers_.counters().busy);
  stats.set_worker_restarts(workers_.counters().restarts);
  for (const TierStats& tier : cache_.stats()) ToProto(tier, *stats.add_tiers());
  monitor_.AddTo(stats);
}

}  // namespace kiln
