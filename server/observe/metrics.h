#ifndef KILN_SERVER_OBSERVE_METRICS_H_
#define KILN_SERVER_OBSERVE_METRICS_H_

#include <string>

#include "server/compile_handler.h"

namespace kiln {

// The server's metrics in Prometheus's text format. Nothing is counted here: these are GetStats'
// numbers, and the histograms behind them. No label has a value that a client chose.
std::string PrometheusText(CompileHandler& handler);

}  // namespace kiln

#endif  // KILN_SERVER_OBSERVE_METRICS_H_
