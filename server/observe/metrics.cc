#include "server/observe/metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"
#include "proto/compiler.pb.h"

namespace kiln {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;
using Tier = v1::Stats::Tier;

// A name that ends in _total is a counter's.
class Exposition {
 public:
  // Starts a family, which the calls of Add that follow fill.
  Exposition& Family(std::string_view name, std::string_view help) {
    families_.push_back({std::string(name), std::string(help),
                         name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    return *this;
  }

  Exposition& Add(double value, Labels labels = {}) {
    families_.back().metric.push_back({std::move(labels), {value}, {value}});
    return *this;
  }

  Exposition& Add(ClientMetric histogram, Labels labels = {}) {
    histogram.label = std::move(labels);
    families_.back().type = MetricType::Histogram;
    families_.back().metric.push_back(std::move(histogram));
    return *this;
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

// These are shown from the start, so that a rate sees their first event. Others appear with it.
bool IsWatched(absl::StatusCode code) {
  using enum absl::StatusCode;
  static constexpr absl::StatusCode kWatched[] = {
      kOk,       kInvalidArgument, kDeadlineExceeded, kAborted,
      kInternal, kUnavailable,     kPermissionDenied, kUnauthenticated};
  return absl::c_linear_search(kWatched, code);
}

void AddRequests(Monitor& monitor, Exposition& out) {
  const auto methods = monitor.methods();
  out.Family("kiln_requests_total", "RPCs that have ended, by their first error or OK.");
  for (const auto& [name, method] : methods) {
    for (int i = 0; i < method.by_code.size(); ++i) {
      const auto code = static_cast<absl::StatusCode>(i);
      if (method.by_code[i] == 0 && !IsWatched(code)) continue;
      out.Add(method.by_code[i],
              {{"method", std::string(name)}, {"code", std::string(Name(code))}});
    }
  }
  out.Family("kiln_request_duration_seconds", "The time of an RPC in the server.");
  for (const auto& [name, method] : methods) {
    out.Add(method.latency, {{"method", std::string(name)}});
  }
  const Monitor::Latencies& latencies = monitor.latencies();
  out.Family("kiln_compile_duration_seconds", "The time of a Compile call that gave a program.");
  for (int i = 0; i < latencies.compile.size(); ++i) {
    out.Add(latencies.compile[i].Collect(), {{"cache", Work::kCacheNames[i]}});
  }
  out.Family("kiln_launch_duration_seconds", "The time of a launch on the executor.")
      .Add(latencies.launch.Collect());
}

void AddCompiler(const v1::Stats& stats, const Compiler::Counters& counters, Exposition& out) {
  out.Family("kiln_graphs_total", "Graphs that were answered, with a program or an error.")
      .Add(stats.graphs(), {{"result", "ok"}})
      .Add(stats.errors(), {{"result", "error"}});
  out.Family("kiln_graphs_refused_total", "Graphs that found the queue full.").Add(stats.refused());
  out.Family("kiln_program_hits_total", "Graphs whose program was cached.")
      .Add(stats.program_hits());
  out.Family("kiln_kernels_total", "The kernels of answered graphs, by how they were come by.")
      .Add(stats.hits(), {{"cache", "hit"}})
      .Add(stats.joins(), {{"cache", "joined"}})
      .Add(stats.misses(), {{"cache", "miss"}});
  out.Family("kiln_compile_saved_seconds_total", "Workers' time that hits and joins spared.")
      .Add(stats.saved_seconds());
  out.Family("kiln_worker_job_duration_seconds", "A worker's time for one plan or one kernel.")
      .Add(counters.plans.Collect(), {{"kind", "plan"}})
      .Add(counters.compiles.Collect(), {{"kind", "kernel"}});
}

void AddLoad(const v1::Stats& stats, Exposition& out) {
  out.Family("kiln_queued_graphs", "Graphs that are being compiled or wait to be.")
      .Add(stats.queued_graphs());
  out.Family("kiln_queued_jobs", "Plans and kernels that wait for a worker.")
      .Add(stats.queued_jobs());
  out.Family("kiln_workers", "Worker processes that are running.").Add(stats.workers());
  out.Family("kiln_workers_busy", "Workers that have a job.").Add(stats.busy_workers());
  out.Family("kiln_worker_restarts_total", "Workers that died, hung, grew or lost their client.")
      .Add(stats.worker_restarts());
  out.Family("kiln_executor_sessions", "Executor sessions that are open.").Add(stats.sessions());
  out.Family("kiln_log_dropped_lines_total", "Log lines that were lost to a slow or absent reader.")
      .Add(stats.dropped_log_lines());
}

struct TierMetric {
  std::string_view name;
  int64_t (Tier::*value)() const;
  std::string_view help;
};

constexpr TierMetric kTierMetrics[] = {
    {"kiln_cache_hits_total", &Tier::hits, "Entries that a tier supplied."},
    {"kiln_cache_entries", &Tier::entries, "Entries in a tier."},
    {"kiln_cache_bytes", &Tier::bytes, "The size of a tier's entries."},
    {"kiln_cache_capacity_bytes", &Tier::capacity_bytes, "The most that a tier holds, or 0."},
    {"kiln_cache_evictions_total", &Tier::evictions, "Entries that were dropped to make room."},
    {"kiln_cache_rejected_total", &Tier::damaged, "Entries that failed verification."},
    {"kiln_cache_failures_total", &Tier::failures, "Reads and writes that failed."},
};

constexpr TierMetric kSharedStoreMetrics[] = {
    {"kiln_shared_store_up", &Tier::connected, "Whether the store answers in time."},
    {"kiln_shared_store_round_trips_total", &Tier::round_trips, "Exchanges with the store."},
    {"kiln_shared_store_leases", &Tier::leases, "Kernels that this replica has claimed."},
    {"kiln_shared_store_waiting", &Tier::waiting, "Kernels that it awaits from other replicas."},
    {"kiln_shared_store_other_signing_keys", &Tier::other_signing_keys,
     "Signing keys other than this replica's that are in use on the store."},
};

void AddCache(const v1::Stats& stats, Exposition& out) {
  for (const auto& [name, value, help] : kTierMetrics) {
    out.Family(name, help);
    for (const Tier& tier : stats.tiers()) out.Add((tier.*value)(), {{"tier", tier.name()}});
  }
  for (const Tier& tier : stats.tiers()) {
    if (tier.name() != "shared") continue;
    for (const auto& [name, value, help] : kSharedStoreMetrics) {
      out.Family(name, help).Add((tier.*value)());
    }
  }
}

void AddProcess(const v1::Stats& stats, Exposition& out) {
  out.Family("kiln_build_info", "Servers share cached results only if their builds are equal.")
      .Add(1, {{"build", stats.build_digest()}});
  out.Family("kiln_uptime_seconds", "The time since the server started.")
      .Add(stats.uptime_seconds());
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  out.Family("process_cpu_seconds_total", "The server's CPU time, without workers and executors.")
      .Add(absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                 absl::DurationFromTimeval(usage.ru_stime)));
  int64_t mapped_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  out.Family("process_resident_memory_bytes", "The server's memory, without workers and executors.")
      .Add(resident_pages * sysconf(_SC_PAGESIZE));
}

}  // namespace

std::string PrometheusText(CompileHandler& handler) {
  v1::Stats stats;
  handler.GetStats(stats);
  Exposition out;
  AddRequests(handler.monitor(), out);
  AddCompiler(stats, handler.compiler().counters(), out);
  AddLoad(stats, out);
  AddCache(stats, out);
  AddProcess(stats, out);
  return out.Text();
}

}  // namespace kiln
