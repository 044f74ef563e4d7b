// kiln-executor: runs one session's program for the server, and dies with the session.

#include <fstream>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ascend_runtime/ascend_device.h"
#include "process/child_process.h"
#include "runtime/cpu/cpu_device.h"
#include "server/executor/order.pb.h"
#include "server/executor/runner.h"
#include "server/executor/shared_memory.h"

namespace kiln {
namespace {

using executor::Order;
using executor::Report;

// Freed memory that a session keeps on its card, and that no budget counts.
constexpr int64_t kMaxIdleBytes = 64 << 20;

void FindCards(const Order::FindCards& order, Report& report) {
  const absl::StatusOr<int> count = CountAscendCards();
  if (!count.ok()) return report.add_notes(count.status().message());
  if (*count == 0) return report.add_notes("CANN finds no card");
  std::vector<int> numbers(order.numbers().begin(), order.numbers().end());
  if (numbers.empty()) {
    numbers.resize(*count);
    std::iota(numbers.begin(), numbers.end(), 0);
  }
  for (const int number : numbers) {
    const auto device =
        number < *count
            ? AscendDevice::Open({.card = number})
            : absl::NotFoundError(absl::StrCat("CANN finds only ", *count, ", numbered from 0"));
    if (!device.ok()) {
      report.add_notes(absl::StrCat("card ", number, ": ", device.status().message()));
      continue;
    }
    Report::Card& card = *report.add_cards();
    card.set_number(number);
    card.set_target(Name((*device)->properties().target));
    card.set_memory_bytes((*device)->properties().total_bytes);
  }
  FinalizeCann();
}

class Executor {
 public:
  explicit Executor(SharedMemory& memory) : memory_(memory) {}

  Report Obey(const Order& order) {
    Report report;
    absl::Status status = Dispatch(order, report);
    // Whatever came of the order, the server may touch the shared memory once it has the report.
    if (const absl::Status drained = device().Synchronize(); !drained.ok()) {
      status = drained;
      report.set_device_lost(true);
    }
    report.set_code(status.raw_code());
    report.set_message(status.message());
    return report;
  }

 private:
  Device& device() { return card_ ? *card_ : CpuDevice(); }

  absl::Status Dispatch(const Order& order, Report& report) {
    if (order.has_load()) return Load(order.load(), report);
    if (order.has_prepare()) return runner_.value().Prepare(order.prepare(), report);
    if (order.has_launch()) return runner_.value().Launch(order.launch(), report);
    if (order.has_read()) return runner_.value().Read(order.read());
    order.has_find_cards() ? FindCards(order.find_cards(), report) : ReleaseCard();
    return absl::OkStatus();
  }

  absl::Status Load(const Order::Load& load, Report& report) {
    if (load.has_card()) {
      ABSL_ASSIGN_OR_RETURN(card_,
                            AscendDevice::Open({.card = load.card(),
                                                .timeout = absl::Milliseconds(load.wait_millis()),
                                                .max_idle_bytes = kMaxIdleBytes}));
    }
    return runner_.emplace(device(), memory_).Load(load, report);
  }

  void ReleaseCard() {
    runner_.reset();
    card_.reset();
    FinalizeCann();
  }

  SharedMemory& memory_;
  std::unique_ptr<AscendDevice> card_;
  std::optional<Runner> runner_;
};

// Returns when the server has gone.
absl::Status Serve(Channel& server) {
  // If the machine runs out of memory, a session should pay for it before the server does.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<SharedMemory> memory, SharedMemory::Receive(server));
  Executor executor(*memory);
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::string message, server.Receive());
    Order order;
    if (!order.ParseFromString(message)) return absl::DataLossError("a malformed order");
    ABSL_RETURN_IF_ERROR(server.Send(executor.Obey(order).SerializeAsString()));
  }
}

}  // namespace
}  // namespace kiln

int main() { return absl::IsUnavailable(kiln::Serve(kiln::ConnectToParent())) ? 0 : 1; }
