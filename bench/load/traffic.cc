// Real ranks have machines of their own, and these share the server's cores. So a simulated rank
// has the real client's connection and sends its requests, but they are serialised once for all,
// and replies are parsed after the clock has stopped.

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <latch>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "bench/load/scenarios.h"
#include "bench/service/echo.h"
#include "compiler/ir/serialize.h"
#include "grpcpp/generic/generic_stub.h"
#include "proto/compiler.grpc.pb.h"

namespace kiln::bench {
namespace {

constexpr char kCompileMethod[] = "/kiln.v1.Compiler/Compile";
constexpr int kModelKernels = 200;
// An error is shorter than this, and any kernel's code is longer.
constexpr size_t kMaxErrorBytes = 256;

using Channel = std::shared_ptr<grpc::Channel>;
using OnReply = std::function<void(const grpc::ByteBuffer&)>;

// `on_reply` runs on a thread of gRPC's. Like the client, this repeats a call that got no answer.
void Call(const Channel& channel, const char* method, const grpc::ByteBuffer& request,
          OnReply on_reply, int tries = 4) {
  struct State {
    grpc::ClientContext context;
    grpc::ByteBuffer request, reply;
  };
  const auto call = std::make_shared<State>();
  call->request = request;
  grpc::GenericStub(channel).UnaryCall(
      &call->context, method, {}, &call->request, &call->reply,
      [=, on_reply = std::move(on_reply)](const grpc::Status& status) {
        if (status.error_code() == grpc::UNAVAILABLE && tries > 1) {
          return Call(channel, method, call->request, on_reply, tries - 1);
        }
        CHECK(status.ok()) << status.error_message();
        on_reply(call->reply);
      });
}

grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

// The client's request for a model and its code.
grpc::ByteBuffer RequestFor(const Model& model, bool with_graph) {
  const Graph graph = Canonicalize(model.graph).graph;
  v1::CompileRequest request;
  request.set_target(Name(HostTarget()));
  request.set_omit_graph(true);
  request.mutable_parts()->set_code(true);
  v1::Source& source = *request.add_sources();
  source.set_digest(absl::BytesToHexString(Digest(graph)));
  if (with_graph) CHECK(source.mutable_graph()->ParseFromString(Serialize(graph)));
  return ToBuffer(request.SerializeAsString());
}

v1::CompileResult ResultIn(grpc::ByteBuffer reply) {
  v1::CompileResponse response;
  CHECK(grpc::SerializationTraits<v1::CompileResponse>::Deserialize(&reply, &response).ok());
  return response.results(0);
}

// Ranks that all want the same model.
class Job {
 public:
  Job(const Replica& replica, int ranks) : ranks_(ranks), unserved_(ranks) {
    for (int i = 0; i < ranks; ++i) {
      ranks_[i].client = replica.NewClient(i);
      ranks_[i].channel = ranks_[i].client->connection().channel().value();
    }
  }

  // Connects every rank, and returns when the last has its kernels.
  void Fetch() {
    for (Rank& rank : ranks_) {
      Call(rank.channel, kCompileMethod, digest_, [this, &rank](const grpc::ByteBuffer& reply) {
        if (reply.Length() > kMaxErrorBytes) return Receive(rank, reply);
        CHECK_EQ(ResultIn(reply).error().code(), grpc::NOT_FOUND);
        Call(rank.channel, kCompileMethod, graph_,
             std::bind_front(&Job::Receive, this, std::ref(rank)));
      });
    }
    unserved_.wait();
  }

  size_t reply_bytes() const { return ranks_[0].reply_bytes; }

  void CheckReplies() const {
    const std::string expected = KernelsIn(ranks_[0].reply);
    for (const Rank& rank : ranks_) {
      CHECK_EQ(rank.reply_bytes, reply_bytes());
      CHECK(!rank.reply.Valid() || KernelsIn(rank.reply) == expected);
    }
    CHECK_EQ(ranks_[0].client->GetStats().value().compiles(), kModelKernels);
  }

 private:
  // Keeping every reply would time this process's page faults.
  static constexpr int kKeepEvery = 64;

  struct Rank {
    std::unique_ptr<Client> client;
    Channel channel;
    size_t reply_bytes = 0;
    grpc::ByteBuffer reply;
  };

  static std::string KernelsIn(const grpc::ByteBuffer& reply) {
    v1::CompileResult result = ResultIn(reply);
    CHECK_EQ(result.kernels_size(), kModelKernels) << result.error().message();
    result.clear_cache();
    return result.SerializeAsString();
  }

  void Receive(Rank& rank, const grpc::ByteBuffer& reply) {
    rank.reply_bytes = reply.Length();
    if ((&rank - ranks_.data()) % kKeepEvery == 0) rank.reply = reply;
    unserved_.count_down();
  }

  const grpc::ByteBuffer digest_ = RequestFor(Layers(kModelKernels), /*with_graph=*/false);
  const grpc::ByteBuffer graph_ = RequestFor(Layers(kModelKernels), /*with_graph=*/true);
  std::vector<Rank> ranks_;
  std::latch unserved_;
};

struct Cost {
  double millis, server_cpu_millis, ranks_cpu_millis, server_mebibytes, workers_mebibytes,
      reply_bytes;
};

Cost FetchColdModel(Setup setup, int ranks) {
  Replica replica(setup);
  Job job(replica, ranks);
  const pid_t server = replica.pid();
  const double server_before = CpuMillis(server), ranks_before = CpuMillis(getpid());
  const double start = NowMicros();
  job.Fetch();
  const Cost cost = {(NowMicros() - start) / 1e3,        CpuMillis(server) - server_before,
                     CpuMillis(getpid()) - ranks_before, Mebibytes(server, "VmHWM"),
                     ChildrenMebibytes(server, "VmHWM"), static_cast<double>(job.reply_bytes())};
  job.CheckReplies();
  return cost;
}

double MedianOf(const std::vector<Cost>& costs, double Cost::* figure) {
  std::vector<double> values(costs.size());
  std::ranges::transform(costs, values.begin(), figure);
  return Median(std::move(values));
}

// One request, and the size of the right reply.
struct Exchange {
  const char* method;
  grpc::ByteBuffer request;
  size_t reply_bytes = 0;
};

Exchange CachedKernel(const Replica& replica) {
  const Model model = Layers(1);
  const auto client = replica.NewClient();
  CHECK_OK(client->Compile(model));
  Exchange hit = {kCompileMethod, RequestFor(model, /*with_graph=*/false)};
  std::latch answered(1);
  Call(client->connection().channel().value(), hit.method, hit.request,
       [&](const grpc::ByteBuffer& reply) {
         CHECK_EQ(ResultIn(reply).cache(0), v1::HIT);
         hit.reply_bytes = reply.Length();
         answered.count_down();
       });
  answered.wait();
  return hit;
}

// Each call starts the next.
void Repeat(const Channel& channel, const Exchange& exchange, int calls, std::latch& done) {
  if (calls == 0) return done.count_down();
  Call(channel, exchange.method, exchange.request, [&, calls](const grpc::ByteBuffer& reply) {
    CHECK_EQ(reply.Length(), exchange.reply_bytes);
    Repeat(channel, exchange, calls - 1, done);
  });
}

double CallsPerSecond(const std::vector<Channel>& channels, const Exchange& exchange, int calls) {
  std::latch done(channels.size());
  const double start = NowMicros();
  for (const Channel& channel : channels) Repeat(channel, exchange, calls, done);
  done.wait();
  return 1e6 * channels.size() * calls / (NowMicros() - start);
}

// Keeps all workers busy for as long as it lives. Its graphs are built beforehand.
class Compiles {
 public:
  Compiles(const Replica& replica, int& next_family) : client_(replica.NewClient()) {
    for (int i = 0; i < kGraphsPerWorker * Replica::workers(); ++i) {
      grpc::ByteBuffer request = RequestFor(Layers(kModelKernels, next_family++), true);
      requests_.push_back(std::move(request));
    }
    for (const grpc::ByteBuffer& request : requests_) {
      Call(client_->connection().channel().value(), kCompileMethod, request,
           [this](const grpc::ByteBuffer& reply) {
             CHECK_GT(reply.Length(), kMaxErrorBytes);
             unanswered_.count_down();
           });
    }
    CHECK(harness::Eventually([&] { return client_->GetStats().value().queued_jobs() > 100; }));
  }
  ~Compiles() { unanswered_.wait(); }

  bool KeepEveryWorkerBusy() { return client_->GetStats().value().queued_jobs() > 0; }

 private:
  static constexpr int kGraphsPerWorker = 3;

  const std::unique_ptr<Client> client_;
  std::vector<grpc::ByteBuffer> requests_;
  std::latch unanswered_{kGraphsPerWorker * Replica::workers()};
};

// Hits come a millisecond apart, as from ranks elsewhere, which take none of these cores.
std::vector<double> PacedLatencies(const Channel& channel, const Exchange& hit) {
  std::vector<double> micros(50);
  for (double& latency : micros) {
    absl::SleepFor(absl::Milliseconds(1));
    latency = 1e6 / CallsPerSecond({channel}, hit, 1);
  }
  return micros;
}

}  // namespace

Row ColdStart(Setup setup, int ranks, int rounds) {
  constexpr const char* kNames[] = {"cold_start", "cold_start_tls", "cold_start_cluster"};
  std::vector<Cost> alone, crowd;
  for (int round = 0; round < rounds; ++round) {
    alone.push_back(FetchColdModel(setup, 1));
    crowd.push_back(FetchColdModel(setup, ranks));
  }
  return {kNames[static_cast<int>(setup)],
          {{"ranks", ranks},
           {"reply_kib", crowd[0].reply_bytes / 1024},
           {"one_rank_ms", MedianOf(alone, &Cost::millis)},
           {"last_rank_ms", MedianOf(crowd, &Cost::millis)},
           {"vs_one_rank", MedianOf(crowd, &Cost::millis) / MedianOf(alone, &Cost::millis)},
           {"server_cpu_ms_per_rank", MedianOf(crowd, &Cost::server_cpu_millis) / ranks},
           {"own_cpu_ms_per_rank", MedianOf(crowd, &Cost::ranks_cpu_millis) / ranks},
           {"server_mib", MedianOf(crowd, &Cost::server_mebibytes)},
           {"workers_mib", MedianOf(crowd, &Cost::workers_mebibytes)}}};
}

Row HitRate() {
  constexpr int kConnections = 32, kCalls = 100, kRounds = 7;
  Replica replica(Setup::kPlain);
  const EchoServer echo;
  const Exchange hit = CachedKernel(replica), empty = {kEchoMethod, ToBuffer("")};
  std::vector<Channel> to_replica, to_echo;
  for (int i = 0; i < kConnections; ++i) {
    to_replica.push_back(replica.NewClient(i)->connection().channel().value());
    to_echo.push_back(Connection::Open({.address = echo.address()}).value()->channel().value());
  }
  std::vector<double> hits, empties;
  const double cpu_before = CpuMillis(replica.pid());
  for (int round = 0; round < kRounds; ++round) {
    hits.push_back(CallsPerSecond(to_replica, hit, kCalls));
    empties.push_back(CallsPerSecond(to_echo, empty, kCalls));
  }
  const double cpu_micros = (CpuMillis(replica.pid()) - cpu_before) * 1e3;
  return {"hit_rate",
          {{"empty_rpcs_per_s", Median(empties)},
           {"hits_per_s", Median(hits)},
           {"vs_empty_rpc", Median(hits) / Median(empties)},
           {"server_cpu_us_per_hit", cpu_micros / (kConnections * kCalls * kRounds)}}};
}

Row HitsWhileCompiling(bool idle_workers) {
  constexpr int kSamples = 1000;
  std::vector<std::string> flags;
  if (idle_workers) flags.emplace_back("--idle-workers");
  const Replica replica(Setup::kPlain, flags);
  const Exchange hit = CachedKernel(replica);
  const Channel channel = replica.NewClient()->connection().channel().value();
  CallsPerSecond({channel}, hit, 100);
  std::vector<double> idle, busy;
  for (int family = 1; busy.size() < kSamples;) {
    for (Compiles compiles(replica, family);;) {
      const std::vector<double> latencies = PacedLatencies(channel, hit);
      if (!compiles.KeepEveryWorkerBusy()) break;
      busy.insert(busy.end(), latencies.begin(), latencies.end());
    }
    // The last results are still being written to disk.
    absl::SleepFor(absl::Milliseconds(100));
    while (idle.size() < busy.size()) {
      std::ranges::copy(PacedLatencies(channel, hit), std::back_inserter(idle));
    }
  }
  return {idle_workers ? "hits_with_idle_workers" : "hits_while_compiling",
          {{"idle_median_us", Median(idle)},
           {"idle_p99_us", Percentile(idle, 99)},
           {"median_us", Median(busy)},
           {"p99_us", Percentile(busy, 99)},
           {"vs_idle_p99", Percentile(busy, 99) / Percentile(idle, 99)}}};
}

}  // namespace kiln::bench
