// kiln-server, which is both `kiln serve` and a client's embedded server.

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/ir/graph.h"
#include "process/cache_folder.h"
#include "process/child_process.h"
#include "process/command_line.h"
#include "runtime/cgroup.h"
#include "server/cache/sharing_options.h"
#include "server/server.h"

namespace kiln {
namespace {

// As the first argument, this says that the parent is a client, whose channel carries gRPC.
constexpr std::string_view kEmbedded = "--embedded";

struct Configuration {
  std::string listen = "127.0.0.1:7420";
  // Kubernetes kills a pod 30 seconds after SIGTERM, unless it is told otherwise.
  absl::Duration drain_time = absl::Seconds(25);
  std::string log_requests = "all";
  Server::Options server;
  SharingOptions sharing;
};

void AddListeningOptions(CommandLine& line, Configuration& configuration) {
  Server::Options& server = configuration.server;
  Gate::Options& gate = server.gate;
  line.Option("--listen", &configuration.listen,
              "Beyond loopback it needs TLS and authentication; port 0 picks a free port",
              "HOST:PORT");
  line.Option("--http", &server.http,
              "Serve /healthz, /readyz, /metrics and a status page, guarded as --listen is",
              "HOST:PORT");
  line.Option("--log-requests", &configuration.log_requests,
              "Which requests get a line of JSON on standard error", "all|errors|none");
  line.Option("--tls-cert-file", &gate.tls_cert_file, "The server's certificate chain", "FILE");
  line.Option("--tls-key-file", &gate.tls_key_file, "Its private key", "FILE");
  line.Option("--tls-client-ca-file", &gate.tls_client_ca_file,
              "Require client certificates that these authorities signed", "FILE");
  line.Option("--tokens-file", &gate.tokens_file,
              "Require one of these tokens; a line is TOKEN ROLE[,ROLE...] [NAME]", "FILE");
  line.Flag("--insecure", &gate.insecure, "Listen beyond loopback without TLS or authentication");
  line.Option("--drain-time", &configuration.drain_time,
              "How long SIGTERM leaves for the work under way");
  line.Option("--client-timeout", &server.client_timeout,
              "A client that is silent for this long loses its calls and sessions");
  line.Option("--max-connection-age", &server.max_connection_age,
              "Clients reconnect after this long; calls under way go on");
}

Configuration ParseArguments(std::vector<std::string> arguments, bool embedded) {
  Configuration configuration;
  CompileHandler::Options& compile = configuration.server.compile;
  Supervisor::Options& worker = compile.workers.worker;
  compile.cache.dir = UserCacheDir();
  compile.cache.is_guest = embedded;
  compile.workers.size = UsableCores();
  int max_nodes = kMaxNodes;
  bool idle_workers = false;

  CommandLine line("kiln serve", "Run a compilation server", std::move(arguments));
  AddListeningOptions(line, configuration);
  line.Option("--cache-dir", &compile.cache.dir, "The cache's folder, which servers may share",
              "DIR");
  line.SizeOption("--cache-size", &compile.cache.disk_bytes, "The cache's size on disk");
  line.SizeOption("--memory-cache-size", &compile.cache.memory_bytes, "The cache's size in memory");
  configuration.sharing.Declare(line);
  line.Option("--workers", &compile.workers.size, "Processes that compile", 1, 1024);
  line.Flag("--idle-workers", &idle_workers,
            "Compile only on idle cores, so that hits never wait; not beside a training job");
  line.Option("--compile-timeout", &worker.time_limit, "The time for one plan or one kernel");
  line.SizeOption("--max-worker-memory", &worker.max_resident_bytes,
                  "A worker that has grown past this is replaced");
  line.Option("--max-queue", &compile.queue.max_graphs, "Graphs that may be in the queue", 1);
  line.SizeOption("--max-queue-size", &compile.queue.max_bytes, "Their total size");
  line.SizeOption("--max-graph-size", &compile.max_graph_bytes, "The largest graph, less weights");
  line.Option("--max-nodes", &max_nodes, "The most nodes in a graph", 1, kMaxNodes);
  ExecutorOptions& executor = configuration.server.executor;
  line.SizeOption("--executor-memory", &executor.memory_bytes, "For the tensors of all sessions");
  line.Option("--max-sessions", &executor.max_sessions, "Executor sessions that may be open");
  line.Option("--launch-timeout", &executor.time_limit, "The time for a launch, with its repeats");
  line.ListOption("--devices", &executor.cards, "The Ascend cards to run on; by default, all");
  line.Parse();

  if (compile.cache.dir.empty()) compile.cache.dir = UserCacheDir();
  worker.arguments = {absl::StrCat(max_nodes)};
  if (!embedded) worker.arguments.push_back("warm");
  if (!embedded && idle_workers) worker.arguments.push_back("idle");
  return configuration;
}

// Leaves the signals that stop the server to sigwait. Threads that start later inherit this.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int stop : {SIGTERM, SIGINT}) sigaddset(&signals, stop);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void PrepareProcess() {
  // A closed log or a full quota must be a failed write, not the end of the server.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  // Each rank is a connection.
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Otherwise the buffers of every large message would be returned, and faulted in again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_TOP_PAD, 1 << 20);
  // By default an executor's threads would spin for milliseconds after a launch, on the cores that
  // should be sending its results. This is still enough to bridge the gap between two kernels.
  if (!getenv("OMP_WAIT_POLICY")) setenv("GOMP_SPINCOUNT", "20000", /*replace=*/0);
  // On huge pages, a worker plans a large graph a fifth faster.
  setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", /*replace=*/0);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
}

absl::StatusOr<Monitor::Logging> ParseLogging(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "all")) return Monitor::Logging::kAll;
  if (absl::EqualsIgnoreCase(text, "errors")) return Monitor::Logging::kErrors;
  if (absl::EqualsIgnoreCase(text, "none")) return Monitor::Logging::kWarnings;
  return absl::InvalidArgumentError(
      absl::StrCat("--log-requests=", text, " is not all, errors or none"));
}

absl::Status Serve(const Configuration& configuration) {
  Server::Options options = configuration.server;
  if (const auto& key = options.compile.cache.signing_key) ABSL_RETURN_IF_ERROR(key->status());
  ABSL_ASSIGN_OR_RETURN(options.logging, ParseLogging(configuration.log_requests));
  const sigset_t stop_signals = BlockStopSignals();
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                        Server::Listen(configuration.listen, options));
  absl::PrintF("kiln: listening on %s\n", server->address());
  if (server->site()) absl::PrintF("kiln: status page on %s\n", server->site()->url());
  std::fflush(stdout);
  int received = 0;
  sigwait(&stop_signals, &received);
  // A second signal ends the server at once.
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  server->Drain(configuration.drain_time);
  return absl::OkStatus();
}

absl::Status ServeParent(const Configuration& configuration) {
  Channel& client = ConnectToParent(OnHangUp::kCarryOn);
  std::thread([&client, stop_signals = BlockStopSignals()] {
    int received = 0;
    sigwait(&stop_signals, &received);
    client.HangUp();
  }).detach();
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                        Server::Embed(client.fd(), configuration.server));
  client.WaitForHangUp();
  return absl::OkStatus();
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  const bool embedded = argc > 1 && argv[1] == kiln::kEmbedded;
  auto configuration = kiln::ParseArguments({argv + 1 + embedded, argv + argc}, embedded);
  kiln::PrepareProcess();
  kiln::CompileHandler::Options& compile = configuration.server.compile;
  absl::Status status = configuration.sharing.ApplyTo(compile.cache, compile.workers.size);
  if (status.ok()) status = (embedded ? kiln::ServeParent : kiln::Serve)(configuration);
  if (!status.ok()) absl::FPrintF(stderr, "kiln: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
