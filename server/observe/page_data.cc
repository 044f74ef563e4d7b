#include "server/observe/page_data.h"

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"
#include "proto/compiler.pb.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

using Json = nlohmann::json;

constexpr int kMaxListedKernels = 200;
// Readers that may wait for a worker at once. Each holds one of the HTTP server's connections.
constexpr int kMaxWaiting = 16;
constexpr absl::Duration kAbandonCheckInterval = absl::Milliseconds(20);

Json ToJson(const v1::Stats& stats) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string text;
  CHECK_OK(google::protobuf::util::MessageToJsonString(stats, &text, options));
  return Json::parse(text);
}

Json ToJson(const History& history, absl::Time now) {
  Json steps = Json::array();
  for (const History::Step& step : history.Until(now)) {
    steps.push_back({{"time", step.number * history.step_seconds() * 1000},
                     {"hits", step.hits},
                     {"misses", step.misses},
                     {"joins", step.joins},
                     {"saved", absl::ToDoubleSeconds(step.saved)}});
  }
  return {{"step_seconds", history.step_seconds()}, {"steps", std::move(steps)}};
}

std::string JoinLines(const std::deque<std::shared_ptr<const Request>>& requests) {
  return absl::StrJoin(requests, ",",
                       [](std::string* out, const auto& request) { *out += ToJson(*request); });
}

std::optional<Compiler::Description> ParsePart(std::string_view part) {
  if (part == "ir") return Compiler::Description::kIr;
  if (part == "info") return Compiler::Description::kInfo;
  if (part == "listing") return Compiler::Description::kListing;
  return std::nullopt;
}

}  // namespace

std::string PageData::Overview(bool draining) {
  v1::Stats stats;
  handler_.GetStats(stats);
  Json overview = {{"stats", ToJson(stats)}, {"draining", draining}};
  const Monitor::Recent recent = handler_.monitor().recent();
  for (const History& history : recent.histories) {
    overview["histories"].push_back(ToJson(history, absl::Now()));
  }
  return overview.dump();
}

std::string PageData::Requests() {
  const Monitor::Recent recent = handler_.monitor().recent();
  return absl::StrCat(R"({"requests":[)", JoinLines(recent.requests), R"(],"failures":[)",
                      JoinLines(recent.failures), "]}");
}

std::string PageData::Kernels(std::string_view query) {
  const KernelList::Found found = kernels_.Search(query, kMaxListedKernels);
  Json kernels = Json::array();
  for (const KernelList::Kernel& kernel : found.kernels) {
    kernels.push_back({{"key", kernel.key.ToHex()},
                       {"name", kernel.name},
                       {"target", kernel.target},
                       {"bytes", kernel.bytes},
                       {"compile_seconds", absl::ToDoubleSeconds(kernel.compile_time)},
                       {"created", absl::ToUnixMillis(kernel.created)}});
  }
  return Json{{"kernels", kernels}, {"matches", found.matches}, {"partial", found.partial}}.dump(
      -1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

absl::StatusOr<std::string> PageData::KernelText(std::string_view hex, std::string_view part,
                                                 absl::FunctionRef<bool()> abandoned) {
  const std::optional<Key> key = Key::FromHex(hex);
  const std::optional<Compiler::Description> what = ParsePart(part);
  if (!key || !what) {
    return absl::InvalidArgumentError("give a kernel's key, and ir, info or listing as the part");
  }
  const RecordPtr kernel = handler_.cache().Peek(*key);
  if (!kernel || !kernel->has_kernel()) return absl::NotFoundError("this kernel is not cached");

  absl::Cleanup leave = [this] { --waiting_; };
  if (++waiting_ > kMaxWaiting) return absl::UnavailableError("the workers are busy: try again");
  const auto texts = handler_.compiler().Describe({*key}, {kernel}, *what, NewFlow());
  texts.Start();
  while (texts.result() == nullptr) {
    if (abandoned()) return absl::CancelledError("the request was abandoned");
    absl::SleepFor(kAbandonCheckInterval);
  }
  const Compiler::Obtained& text = texts.result()->front();
  ABSL_RETURN_IF_ERROR(text.status());
  return (*text.record)->text();
}

}  // namespace kiln
