#ifndef KILN_SERVER_EXECUTOR_CARDS_H_
#define KILN_SERVER_EXECUTOR_CARDS_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "process/child_process.h"
#include "server/executor/tensor_store.h"

namespace kiln {

// The Ascend cards that sessions may use. A kiln-executor looks for them when they are first
// needed, so that CANN never enters the server. Thread-safe.
class Cards {
 public:
  struct Card {
    Card(int number, std::string target, int64_t memory_bytes);

    const int number;
    const std::string target;
    MemoryBudget memory;
  };

  struct Offer {
    // Distinct.
    std::vector<std::string> targets;
    // Why there is no card, or why one is left out.
    std::vector<std::string> notes;
  };

  // With no `numbers`, all the cards that there are. The program must outlive this.
  Cards(const Executable& executor, const std::vector<int>& numbers)
      : executor_(executor), numbers_(numbers.begin(), numbers.end()) {}

  // Blocks for the search, which is repeated for as long as it finds nothing.
  Offer List(absl::FunctionRef<bool()> cancelled);

  // The card for `target` with the fewest sessions, which has one more while the result lives.
  absl::StatusOr<std::shared_ptr<Card>> Take(std::string_view target,
                                             absl::FunctionRef<bool()> cancelled);

 private:
  struct Slot : Card {
    using Card::Card;

    int sessions = 0;
    // Among equals the cards take turns, so that a broken one does not get every session.
    int64_t last_turn = 0;
  };

  absl::Status Search(absl::FunctionRef<bool()> cancelled) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Executable& executor_;
  // A card that is named twice must not get two budgets.
  const std::set<int> numbers_;
  absl::Mutex mutex_;
  std::deque<Slot> slots_ ABSL_GUARDED_BY(mutex_);
  Offer offer_ ABSL_GUARDED_BY(mutex_);
  int64_t turns_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln

#endif  // KILN_SERVER_EXECUTOR_CARDS_H_
