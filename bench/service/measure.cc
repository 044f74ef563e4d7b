#include "bench/service/measure.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "process/command_line.h"

namespace kiln::bench {

double NowMicros() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

double Percentile(std::vector<double> samples, int percent) {
  std::ranges::sort(samples);
  return samples.at((samples.size() - 1) * percent / 100);
}

void TimeInTurns(std::vector<Case>& cases, int rounds, int calls_per_round) {
  for (int round = 0; round < rounds; ++round) {
    for (Case& timed : cases) {
      for (int i = 0; i < calls_per_round; ++i) {
        const double start = NowMicros();
        timed.call();
        timed.micros.push_back(NowMicros() - start);
      }
    }
  }
}

std::vector<Row> CompareWithFirst(const std::vector<Case>& cases, const std::string& ratio_name) {
  std::vector<Row> rows;
  rows.reserve(cases.size());
  for (const Case& timed : cases) {
    const double median = Median(timed.micros);
    rows.push_back({timed.name,
                    {{"median_us", median},
                     {"p99_us", Percentile(timed.micros, 99)},
                     {ratio_name, median / Median(cases[0].micros)}}});
  }
  return rows;
}

void Print(const std::vector<Row>& rows, bool json) {
  const auto figure = [json](std::string* out, const std::pair<std::string, double>& named) {
    *out += json ? absl::StrFormat("\"%s\": %.6g", named.first, named.second)
                 : absl::StrFormat("%s=%.2f", named.first, named.second);
  };
  const auto line = [&](std::string* out, const Row& row) {
    *out +=
        json ? absl::StrFormat("  \"%s\": {%s}", row.name, absl::StrJoin(row.figures, ", ", figure))
             : absl::StrFormat("%-28s %s", row.name, absl::StrJoin(row.figures, "  ", figure));
  };
  if (json) absl::PrintF("{\n%s\n}\n", absl::StrJoin(rows, ",\n", line));
  if (!json) absl::PrintF("%s\n", absl::StrJoin(rows, "\n", line));
}

bool WantsJson(int argc, char** argv, std::string summary) {
  bool json = false;
  CommandLine line(argv[0], std::move(summary), {argv + 1, argv + argc});
  line.Flag("--json", &json, "Print JSON");
  line.Parse();
  return json;
}

}  // namespace kiln::bench
