#include "server/observe/request.h"

#include "nlohmann/json.hpp"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

Json NewLine(absl::Time time, std::string_view level) {
  Json line;
  line["time"] = absl::FormatTime("%Y-%m-%d%ET%H:%M:%E3SZ", time, absl::UTCTimeZone());
  line["level"] = level;
  return line;
}

// In ASCII, so that no byte of a user's can end the line or steer a terminal.
std::string Dump(const Json& line) {
  return line.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

double Milliseconds(absl::Duration time) { return absl::ToInt64Microseconds(time) / 1000.0; }

}  // namespace

std::string ToJson(const Request& request) {
  Json line = NewLine(request.start + request.duration, request.status.ok() ? "info" : "error");
  const auto text = [&](const char* name, std::string_view value) {
    if (!value.empty()) line[name] = value;
  };
  const auto number = [&](const char* name, auto value) {
    if (value != 0) line[name] = value;
  };
  const Work& work = request.work;
  text("id", request.id);
  text("method", request.method);
  text("code", Name(request.status.code()));
  line["duration_ms"] = Milliseconds(request.duration);
  text("job", request.job);
  text("rank", request.rank);
  text("caller", request.caller);
  text("peer", request.peer);
  text("target", work.target);
  text("program", work.program);
  if (work.graphs > 0) text("cache", Work::kCacheNames[work.cache]);
  number("graphs", work.graphs);
  number("errors", work.errors);
  number("unknown_digests", work.unknown_digests);
  number("hits", work.hits);
  number("misses", work.misses);
  number("joins", work.joins);
  number("saved_ms", Milliseconds(work.saved));
  number("launches", work.launches);
  text("error", request.status.message());
  return Dump(line);
}

std::string MessageToJson(absl::Time time, std::string_view level, std::string_view message) {
  Json line = NewLine(time, level);
  line["message"] = message;
  return Dump(line);
}

}  // namespace kiln
