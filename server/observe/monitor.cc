#include "server/observe/monitor.h"

#include <numeric>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/compiler.pb.h"
#include "server/auth/gate.h"

namespace kiln {
namespace {

constexpr size_t kRecentRequests = 50;
constexpr size_t kMaxNameBytes = 128;
constexpr size_t kMaxErrorBytes = 1024;

void Remember(std::shared_ptr<const Request> request,
              std::deque<std::shared_ptr<const Request>>& recent) {
  if (recent.size() == kRecentRequests) recent.pop_back();
  recent.push_front(std::move(request));
}

// With a code that gRPC has, and a message of bounded size.
absl::Status Bounded(const absl::Status& status) {
  const std::string_view message = status.message();
  return {status.code(), absl::StrCat(message.substr(0, kMaxErrorBytes),
                                      message.size() > kMaxErrorBytes ? "..." : "")};
}

// A stranger may ask for any path, and must not make up a metric's labels.
std::string_view MethodAt(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const char* known : {"Compile", "GetKernels", "GetStats", "ListTargets", "Session"}) {
    if (name == known) return known;
  }
  for (const char* known :
       {"Cache.List", "Cache.Prune", "Cache.Export", "Cache.Import", "Cache.Explain"}) {
    if (absl::StrCat("Cache.", name) == known) return known;
  }
  return "other";
}

uint64_t RandomWord() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace

Monitor::Monitor(Logging logging) : logging_(logging), next_id_(RandomWord()) {
  if (logging != Logging::kOff) log_.emplace();
  // A rate needs a series that was there before its first event.
  for (const char* method : {"Compile", "GetKernels", "Session"}) methods_.try_emplace(method);
}

void Monitor::Watch(Gate* gate) {
  gate_ = gate;
  gate->OnRefusal([this](const Gate::Refusal& refusal) {
    Record({.id = NewRequestId(),
            .method = MethodAt(refusal.method),
            .start = absl::Now(),
            .status = refusal.status,
            .job = std::string(refusal.job),
            .rank = std::string(refusal.rank)});
  });
}

std::string Monitor::NewRequestId() {
  return absl::StrCat(absl::Hex(next_id_++, absl::kZeroPad16));
}

void Monitor::Record(Request ended) {
  ended.status.Update(std::exchange(ended.work.error, absl::OkStatus()));
  const bool failed = !ended.status.ok();
  if (failed) ended.status = Bounded(ended.status);
  for (std::string* name : {&ended.job, &ended.rank}) {
    if (name->size() > kMaxNameBytes) *name = name->substr(0, kMaxNameBytes);
  }
  const auto request = std::make_shared<const Request>(std::move(ended));
  if (logging_ >= (failed ? Logging::kErrors : Logging::kAll)) log_->Write(request);

  const Work& work = request->work;
  if (work.graphs > 0) latencies_.compile[work.cache].Add(request->duration);
  absl::MutexLock lock(mutex_);
  MethodCounters& method = methods_[request->method];
  ++method.by_code[static_cast<int>(request->status.code())];
  method.latency.Add(request->duration);
  for (History& history : recent_.histories) history.Add(request->start + request->duration, work);
  Remember(request, recent_.requests);
  if (failed) Remember(request, recent_.failures);
}

std::map<std::string_view, Monitor::Method> Monitor::methods() const {
  absl::MutexLock lock(mutex_);
  std::map<std::string_view, Method> methods;
  for (const auto& [name, method] : methods_) {
    methods[name] = {method.by_code, method.latency.Collect()};
  }
  return methods;
}

void Monitor::AddTo(v1::Stats& stats) const {
  stats.set_sessions(sessions_);
  stats.set_launches(latencies_.launch.count());
  stats.set_dropped_log_lines(log_ ? log_->dropped() : 0);
  int64_t requests = 0, succeeded = 0;
  absl::MutexLock lock(mutex_);
  for (const auto& [name, method] : methods_) {
    requests += std::reduce(method.by_code.begin(), method.by_code.end());
    succeeded += method.by_code[static_cast<int>(absl::StatusCode::kOk)];
  }
  stats.set_requests(requests);
  stats.set_failed_requests(requests - succeeded);
}

Monitor::Recent Monitor::recent() const {
  absl::MutexLock lock(mutex_);
  return recent_;
}

}  // namespace kiln
