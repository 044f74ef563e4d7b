#include "compiler/passes/order.h"

#include <functional>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "compiler/passes/buckets.h"
#include "compiler/passes/cost.h"
#include "compiler/passes/updates.h"

namespace kiln {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const LaunchList& list)
      : list_(list), tasks_(list.size()), buffers_(list.buffers.size()) {
    const std::vector<int> writers = list.Writers();
    for (const LaunchList::Output& output : list.outputs) {
      if (output.buffer != kNoBuffer) buffers_[output.buffer].is_output = true;
    }
    for (int i = 0; i < list.size(); ++i) {
      for (BufferId input : list.launches[i].inputs) AddRead(i, input, writers[input] >= 0);
      for (BufferId output : list.launches[i].outputs) tasks_[i].growth += Bytes(output);
    }
    for (const auto& [input, value] : list.updates) {
      const int writer = buffers_[input].updater = writers[value];
      if (writer >= 0) tasks_[writer].growth -= Bytes(value);
    }
    if (!list.updates.empty()) FindLateUpdaters(writers);
    for (const Read& read : reads_) {
      Buffer& buffer = buffers_[read.buffer];
      buffer.updater_reads |= buffer.updater == read.launch;
    }
    for (BufferId id = 0; id < list.buffer_count(); ++id) {
      if (buffers_[id].updater >= 0) ++tasks_[buffers_[id].updater].hazards;
      OnReadersChanged(id);
    }
  }

  std::vector<int> Run() && {
    const Buckets reads_of_buffer(reads_.size(), buffers_.size(),
                                  [&](int i) { return reads_[i].buffer; });
    const Buckets reads_of_launch(reads_.size(), tasks_.size(),
                                  [&](int i) { return reads_[i].launch; });
    for (int i = 0; i < list_.size(); ++i) Offer(i);
    std::vector<int> order;
    while (!ready_.empty()) {
      const int launch = std::get<int>(ready_.top());
      ready_.pop();
      if (std::exchange(tasks_[launch].done, true)) continue;
      order.push_back(launch);
      if (tasks_[launch].may_fail && --pending_failures_ == 0) {
        for (int i = 0; i < list_.size(); ++i) Offer(i);
      }
      for (int read : reads_of_launch[launch]) FinishRead(reads_[read]);
      for (BufferId output : list_.launches[launch].outputs) {
        for (int read : reads_of_buffer[output]) {
          --tasks_[reads_[read].launch].missing_inputs;
          Offer(reads_[read].launch);
        }
      }
    }
    return order;
  }

 private:
  struct Task {
    int missing_inputs = 0;
    // Inputs that it updates, and that others have yet to read.
    int hazards = 0;
    // How much more memory is in use once it has run.
    double growth = 0;
    bool may_fail = false;
    // It waits for the launches that may fail, so as to write its updates in place.
    bool is_late_updater = false;
    bool done = false;
  };
  struct Buffer {
    // The launches that have yet to read it. Their sum tells which is the last.
    int readers = 0;
    int64_t reader_sum = 0;
    int last_added = -1;
    bool is_output = false;
    // The launch that computes its new value, until nothing else needs the old one.
    int updater = -1;
    bool updater_reads = false;
  };
  struct Read {
    int launch;
    BufferId buffer;
  };

  double Bytes(BufferId id) const { return EstimateBytes(list_.buffers[id].type); }

  void FindLateUpdaters(const std::vector<int>& writers) {
    for (int i = 0; i < list_.size(); ++i) {
      tasks_[i].may_fail = MayFail(list_.launches[i]);
      pending_failures_ += tasks_[i].may_fail;
    }
    for (const LaunchList::Update& update : list_.updates) {
      const int writer = writers[update.value];
      if (writer >= 0) tasks_[writer].is_late_updater = !tasks_[writer].may_fail;
    }
    for (const Read& read : reads_) {
      if (writers[read.buffer] >= 0) tasks_[writers[read.buffer]].is_late_updater = false;
    }
  }

  void AddRead(int launch, BufferId id, bool is_result) {
    Buffer& buffer = buffers_[id];
    if (std::exchange(buffer.last_added, launch) == launch) return;
    reads_.push_back({launch, id});
    ++buffer.readers;
    buffer.reader_sum += launch;
    tasks_[launch].missing_inputs += is_result;
  }

  void FinishRead(const Read& read) {
    Buffer& buffer = buffers_[read.buffer];
    --buffer.readers;
    buffer.reader_sum -= read.launch;
    if (const int helped = OnReadersChanged(read.buffer); helped >= 0) Offer(helped);
  }

  // Gives the launch that has become more attractive, or -1.
  int OnReadersChanged(BufferId id) {
    Buffer& buffer = buffers_[id];
    if (buffer.updater >= 0 && buffer.readers <= (buffer.updater_reads ? 1 : 0)) {
      --tasks_[buffer.updater].hazards;
      return std::exchange(buffer.updater, -1);
    }
    if (id < list_.input_count || buffer.is_output || buffer.readers != 1) return -1;
    tasks_[buffer.reader_sum].growth -= Bytes(id);
    return buffer.reader_sum;
  }

  // A launch only ever becomes more attractive, so its stale entries do no harm.
  void Offer(int launch) {
    const Task& task = tasks_[launch];
    const bool waits = task.hazards > 0 || (task.is_late_updater && pending_failures_ > 0);
    if (task.missing_inputs == 0 && !task.done) ready_.emplace(waits, task.growth > 0, launch);
  }

  using Priority = std::tuple<bool, bool, int>;

  const LaunchList& list_;
  std::vector<Task> tasks_;
  std::vector<Buffer> buffers_;
  std::vector<Read> reads_;
  // The launches that may fail and have yet to run.
  int pending_failures_ = 0;
  std::priority_queue<Priority, std::vector<Priority>, std::greater<>> ready_;
};

}  // namespace

void OrderLaunches(LaunchList& list) {
  if (list.size() <= 1) return;
  const std::vector<int> order = Scheduler(list).Run();
  CHECK_EQ(order.size(), list.launches.size()) << "the kernels form a cycle";
  if (absl::c_is_sorted(order)) return;
  std::vector<Launch> ordered;
  ordered.reserve(order.size());
  for (int launch : order) ordered.push_back(std::move(list.launches[launch]));
  list.launches = std::move(ordered);
}

}  // namespace kiln
