#include "server/executor/cards.h"

#include <algorithm>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ascend_runtime/installation.h"
#include "server/executor/executor_process.h"
#include "server/executor/order.pb.h"

namespace kiln {
namespace {

constexpr absl::Duration kSearchTime = absl::Minutes(2);

// The rest is for the driver, for code, and for each session's context and idle blocks.
int64_t ShareForTensors(int64_t memory_bytes) { return memory_bytes / 10 * 9; }

}  // namespace

Cards::Card::Card(int number, std::string target, int64_t memory_bytes)
    : number(number),
      target(std::move(target)),
      memory(memory_bytes, absl::StrCat("card ", number, " has room for ")) {}

absl::Status Cards::Search(absl::FunctionRef<bool()> cancelled) {
  ABSL_RETURN_IF_ERROR(npu::FindCann().status());
  executor::Order order;
  order.mutable_find_cards()->mutable_numbers()->Assign(numbers_.begin(), numbers_.end());
  ABSL_ASSIGN_OR_RETURN(const auto process, ExecutorProcess::Start(executor_));
  const absl::StatusOr<executor::Report> report = process->Ask(order, kSearchTime, cancelled);
  if (absl::IsDeadlineExceeded(report.status())) {
    return absl::DeadlineExceededError(
        absl::StrCat("CANN did not list its cards within ", absl::FormatDuration(kSearchTime)));
  }
  ABSL_RETURN_IF_ERROR(report.status());
  offer_.notes.assign(report->notes().begin(), report->notes().end());
  for (const executor::Report::Card& card : report->cards()) {
    slots_.emplace_back(card.number(), card.target(), ShareForTensors(card.memory_bytes()));
    if (std::ranges::count(offer_.targets, card.target()) == 0) {
      offer_.targets.push_back(card.target());
    }
  }
  return absl::OkStatus();
}

Cards::Offer Cards::List(absl::FunctionRef<bool()> cancelled) {
  absl::MutexLock lock(mutex_);
  if (!slots_.empty()) return offer_;
  if (const absl::Status status = Search(cancelled); !status.ok()) {
    offer_.notes = {std::string(status.message())};
  }
  return offer_;
}

absl::StatusOr<std::shared_ptr<Cards::Card>> Cards::Take(std::string_view target,
                                                         absl::FunctionRef<bool()> cancelled) {
  const Offer offer = List(cancelled);
  absl::MutexLock lock(mutex_);
  const auto load = [](const Slot& slot) { return std::tie(slot.sessions, slot.last_turn); };
  Slot* best = nullptr;
  for (Slot& slot : slots_) {
    if (slot.target == target && (best == nullptr || load(slot) < load(*best))) best = &slot;
  }
  if (best == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("this executor cannot run a program for ", target, ": it has no such card",
                     offer.notes.empty() ? "" : "; ", absl::StrJoin(offer.notes, "; ")));
  }
  ++best->sessions;
  best->last_turn = ++turns_;
  return std::shared_ptr<Card>(best, [this](Slot* slot) {
    absl::MutexLock lock(mutex_);
    --slot->sessions;
  });
}

}  // namespace kiln
