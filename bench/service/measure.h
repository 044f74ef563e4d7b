#ifndef KILN_BENCH_SERVICE_MEASURE_H_
#define KILN_BENCH_SERVICE_MEASURE_H_

#include <functional>
#include <string>
#include <utility>
#include <vector>

// What the benchmarks of the service share: timing in turns, and printing figures.
namespace kiln::bench {

// On a steady clock.
double NowMicros();

double Percentile(std::vector<double> samples, int percent);
inline double Median(std::vector<double> samples) { return Percentile(std::move(samples), 50); }

struct Case {
  std::string name;
  std::function<void()> call;
  std::vector<double> micros;
};

// Times each call. The cases take turns, so that noise falls on all alike.
void TimeInTurns(std::vector<Case>& cases, int rounds, int calls_per_round);

struct Row {
  std::string name;
  std::vector<std::pair<std::string, double>> figures;
};

// Each case's median and p99, and as `ratio_name` its median over the first case's.
std::vector<Row> CompareWithFirst(const std::vector<Case>& cases, const std::string& ratio_name);

// A line for each row, or one JSON object with an object for each.
void Print(const std::vector<Row>& rows, bool json);

// Reads a command line whose only option is --json.
bool WantsJson(int argc, char** argv, std::string summary);

}  // namespace kiln::bench

#endif  // KILN_BENCH_SERVICE_MEASURE_H_
