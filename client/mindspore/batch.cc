#include "client/mindspore/batch.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/client.h"
#include "client/in_order.h"
#include "client/mindspore/flatten.h"
#include "client/mindspore/outage.h"
#include "client/mindspore/private_files.h"
#include "client/mindspore/stamp.h"
#include "compiler/frontend/read_file.h"

namespace kiln::mindspore {
namespace {

namespace fs = std::filesystem;

constexpr int kRequestsAtOnce = 32;
constexpr size_t kMaxNameBytes = 240;
// MindSpore allows a batch 300 s, and the rest is for compiling locally.
constexpr absl::Duration kServerTime = absl::Seconds(120);

// The name becomes a file's, a symbol's and a JSON string, and needs no quoting as any of them.
absl::Status CheckName(std::string_view name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  if (name.size() <= kMaxNameBytes && std::ranges::all_of(name, is_plain)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("a kernel's name is at most %d letters, digits, '_' and '-'", kMaxNameBytes));
}

absl::Status WriteLibrary(fs::path path, const CompiledProgram& compiled) {
  const std::string name = path.stem(), symbol = name + "_kernel";
  ABSL_ASSIGN_OR_RETURN(const std::string image, Flatten(name, compiled));
  const std::string library = Stamp(symbol, image);
  ABSL_RETURN_IF_ERROR(WritePrivateFile(path.replace_extension(".so"), library));
  // Last, since it tells MindSpore that the library is there.
  return WritePrivateFile(
      path.replace_extension(".json"),
      absl::StrFormat("{\"kernelName\": \"%s\", \"sha256\": \"%s\"}\n", symbol, Sha256(library)));
}

struct Request {
  fs::path info;
  absl::StatusOr<CacheOutcome> outcome = absl::UnavailableError("it was not tried");
  // Another server would do no better.
  bool settled = false;
};

class Batch {
 public:
  Batch(const fs::path& info, std::string_view text, const JobOptions& options)
      : text_(text), options_(options), requests_{{info}} {
    std::error_code error;
    for (fs::directory_iterator entry(info.parent_path(), error), end; entry != end;
         entry.increment(error)) {
      const fs::path& path = entry->path();
      if (path.extension() == ".info" && path != info && entry->is_regular_file(error) &&
          !fs::exists(fs::path(path).replace_extension(".json"), error)) {
        requests_.push_back({path});
      }
    }
  }

  absl::Status Run() {
    const bool may_fall_back = MayFallBack(options_.server);
    const absl::Status setback =
        Serve(ForRemoteCalls(options_.server),
              may_fall_back ? absl::Now() + kServerTime : absl::InfiniteFuture());
    if (!setback.ok() && may_fall_back) {
      ReportOutage(setback);
      // Or the connection would take its address from there.
      unsetenv("KILN_SERVER");
      Serve({.cache_dir = options_.server.cache_dir}, absl::InfiniteFuture()).IgnoreError();
    }
    if (options_.verbose) PrintCounts();
    return requests_.front().outcome.status();
  }

 private:
  // Takes every request that is not settled to one server. Gives the first failure that was that
  // server's own.
  absl::Status Serve(const Connection::Options& server, absl::Time deadline) {
    const absl::StatusOr<std::unique_ptr<Client>> client = Client::Connect(server);
    if (!client.ok()) {
      if (!requests_.front().settled) requests_.front().outcome = client.status();
      return client.status();
    }
    absl::Status setback;
    std::atomic<bool> is_away = false;
    MapInOrder<absl::Status>(
        requests_.size(), kRequestsAtOnce,
        [&](int i) {
          Request& request = requests_[i];
          if (request.settled || (is_away && i > 0)) return absl::OkStatus();
          request.outcome = Build(**client, request, deadline);
          if (absl::IsUnavailable(request.outcome.status())) is_away = true;
          return request.settled ? absl::OkStatus() : request.outcome.status();
        },
        [&](const absl::Status& status) { setback.Update(status); });
    return setback;
  }

  absl::StatusOr<Model> Read(const Request& request) const {
    ABSL_RETURN_IF_ERROR(CheckName(request.info.stem().string()));
    ABSL_ASSIGN_OR_RETURN(const std::string text, &request == &requests_.front()
                                                      ? std::string(text_)
                                                      : ReadFile(request.info, kMaxGraphBytes));
    ABSL_ASSIGN_OR_RETURN(Graph graph, DecodeGraph(text, GraphFormat::kKernelInfo));
    return LiftConstants(std::move(graph));
  }

  absl::StatusOr<CacheOutcome> Build(Client& client, Request& request, absl::Time deadline) const {
    request.settled = true;
    ABSL_ASSIGN_OR_RETURN(Model model, Read(request));
    const absl::StatusOr<CompiledProgram> compiled = client.Compile(
        std::move(model),
        {.target = options_.target, .parts = {.code = true}, .timeout = deadline - absl::Now()});
    if (!compiled.ok()) {
      request.settled =
          absl::IsInvalidArgument(compiled.status()) || absl::IsUnimplemented(compiled.status());
      return compiled.status();
    }
    ABSL_RETURN_IF_ERROR(WriteLibrary(request.info, *compiled));
    const bool missed =
        std::ranges::count(compiled->kernels, CacheOutcome::kMiss, &CompiledKernel::cache) > 0;
    return missed ? CacheOutcome::kMiss : CacheOutcome::kHit;
  }

  void PrintCounts() const {
    int compiles = 0, hits = 0;
    for (const Request& request : requests_) {
      if (request.outcome.ok()) ++(*request.outcome == CacheOutcome::kMiss ? compiles : hits);
    }
    absl::FPrintF(stderr, "kiln: kernels: %d, compiles: %d, hits: %d\n", compiles + hits, compiles,
                  hits);
  }

  const std::string_view text_;
  const JobOptions& options_;
  // The first is the one that was asked for.
  std::vector<Request> requests_;
};

}  // namespace

absl::Status BuildBatch(const fs::path& info, std::string_view text, const JobOptions& options) {
  const absl::Status status = Batch(info, text, options).Run();
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(absl::Utf8SafeCHexEscape(info.string()), ": ", status.message())};
}

}  // namespace kiln::mindspore
