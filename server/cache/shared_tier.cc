// One thread talks to the store, a pipeline at a time, so whatever piles up during one round trip
// shares the next. Leases only save work: a record's key decides its content, so a replica that has
// lost its lease and writes all the same replaces a record with its equal.

#include "server/cache/shared_tier.h"

#include <poll.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/cache/record.pb.h"

namespace kiln {
namespace {

using valkey::Pipeline;
using valkey::Reply;

// This often, leases are renewed, and those of others are checked for having lapsed.
constexpr absl::Duration kHeartbeat = absl::Milliseconds(500);
constexpr absl::Duration kSurveyInterval = absl::Seconds(2);
constexpr absl::Duration kReconnectInterval = absl::Milliseconds(250);
constexpr absl::Duration kMaxStartDelay = absl::Seconds(5);
// A signing key counts as in use for this long after its last survey.
constexpr absl::Duration kSignerMemory = absl::Minutes(5);
constexpr int kMaxSlowInARow = 3;

absl::Status TooSlow() {
  return absl::DeadlineExceededError("it keeps taking over a quarter of --shared-cache-timeout");
}

// The number on a line of INFO's answer, or zero.
int64_t InfoField(std::string_view info, std::string_view name) {
  const std::string label = absl::StrCat("\n", name, ":");
  const size_t start = info.find(label);
  if (start == info.npos) return 0;
  info.remove_prefix(start + label.size());
  int64_t number = 0;
  return absl::SimpleAtoi(info.substr(0, info.find('\r')), &number) ? number : 0;
}

}  // namespace

SharedTier::SharedTier(const Options& options, SigningKey signer)
    : options_(options),
      layout_(std::move(signer), options.time_to_live),
      outbox_(std::make_shared<Outbox>(options.workers)),
      thread_([this] { ConnectUntilStopped(); }) {
  first_attempt_.WaitForNotificationWithTimeout(kMaxStartDelay);
}

void SharedTier::Stop() {
  if (!thread_.joinable()) return;
  stopping_.Notify();
  outbox_->Wake();
  thread_.join();
  deliveries_.Finish();
}

Task<std::vector<RecordPtr>> SharedTier::Get(std::vector<Key> keys) {
  const size_t count = keys.size();
  auto records = Task<std::vector<RecordPtr>>::Unresolved();
  if (!outbox_->Post({std::move(keys), records})) records.Resolve(std::vector<RecordPtr>(count));
  return records;
}

void SharedTier::Submit(std::shared_ptr<ClaimBatch> batch) {
  batch->ForgetWithdrawn();
  if (batch->empty() || outbox_->Post(batch)) return;
  Deliveries(batch, /*all=*/true)();
}

void SharedTier::Put(const Key& key, RecordPtr record) {
  failures_ += !outbox_->PostWrite({key, std::move(record)});
}

void SharedTier::MarkUsed(const Key& key, RecordPtr record) {
  // A program's client may be about to ask another replica to load it.
  const bool urgent = record->has_plan();
  outbox_->PostUse({key, std::move(record)}, urgent);
}

TierStats SharedTier::stats() const {
  return {.name = "shared",
          .entries = store_entries_,
          .bytes = store_bytes_,
          .capacity_bytes = store_capacity_,
          .hits = hits_,
          .damaged = rejected_,
          .failures = failures_,
          .connected = connected_,
          .round_trips = round_trips_,
          .leases = outbox_->leases(),
          .waiting = waiting_,
          .other_signing_keys = other_signers_};
}

void SharedTier::ConnectUntilStopped() {
  const std::string store = options_.store.address.ToString();
  // The last that was logged.
  absl::Status trouble;
  const auto report = [&](const absl::Status& status) {
    LOG_IF(WARNING, status.ok() && !trouble.ok())
        << "using the shared cache at " << store << " again";
    LOG_IF(WARNING, !status.ok() && status != trouble)
        << "working without the shared cache at " << store << ": " << status.message();
    failures_ += !status.ok();
    trouble = status;
  };
  do {
    report(Connect());
    if (!first_attempt_.HasBeenNotified()) first_attempt_.Notify();
    if (trouble.ok()) report(Serve());
    WorkAlone();
  } while (!stopping_.WaitForNotificationWithTimeout(kReconnectInterval));
}

absl::Status SharedTier::Connect() {
  ABSL_ASSIGN_OR_RETURN(connection_, valkey::Connection::Open(options_.store));
  Pipeline survey;
  AddSurvey(survey);
  ABSL_RETURN_IF_ERROR(Run(survey));
  if (connection_->was_slow()) return TooSlow();
  Subscribe();
  ++epoch_;
  outbox_->Open();
  connected_ = 1;
  return absl::OkStatus();
}

absl::Status SharedTier::Serve() {
  absl::Time next_heartbeat = absl::InfinitePast();
  while (!stopping_.HasBeenNotified()) {
    const absl::Time now = absl::Now();
    // The clock may have been set back.
    const bool heartbeat = now >= next_heartbeat || now < next_heartbeat - kHeartbeat;
    if (heartbeat) next_heartbeat = now + kHeartbeat;
    const int64_t earlier = round_trips_;
    ABSL_RETURN_IF_ERROR(RoundTrip(heartbeat));
    if (slow_in_a_row_ >= kMaxSlowInARow) return TooSlow();

    // An answer may call for another question.
    const absl::Duration wait = round_trips_ > earlier || stopping_.HasBeenNotified()
                                    ? absl::ZeroDuration()
                                    : next_heartbeat - now;
    pollfd sources[] = {{outbox_->fd(), POLLIN}, {news_ ? news_->fd() : -1, POLLIN}};
    const timespec timeout = absl::ToTimespec(wait);
    ppoll(sources, std::size(sources), &timeout, nullptr);
    if (sources[1].revents != 0) ReadNews();
  }
  return RoundTrip(/*heartbeat=*/true);
}

absl::Status SharedTier::RoundTrip(bool heartbeat) {
  Pipeline pipeline;
  Outbox::Mail mail = outbox_->Take(/*anyway=*/heartbeat, /*renew=*/heartbeat);
  AddChanges(mail, pipeline);

  batches_.insert(batches_.end(), mail.batches.begin(), mail.batches.end());
  for (const std::shared_ptr<ClaimBatch>& batch : batches_) {
    if (heartbeat) batch->RemindWaiting();
    batch->Ask(layout_, options_.workers, pipeline, &rejected_);
  }

  // A thousand ranks that offer one digest make one question.
  absl::flat_hash_map<Key, RecordPtr> found;
  std::vector<Key> keys;
  for (const Outbox::Lookup& lookup : mail.lookups) {
    for (const Key& key : lookup.keys) {
      if (found.try_emplace(key).second) keys.push_back(key);
    }
  }
  layout_.Fetch(pipeline, keys, [&](size_t i, const SharedLayout::Fetched& entry) {
    found[keys[i]] = entry.record;
    rejected_ += entry.rejected;
    hits_ += entry.record != nullptr;
    if (entry.record) outbox_->PostUse({keys[i], entry.record}, /*urgent=*/false);
  });

  const bool survey = heartbeat && absl::AbsDuration(absl::Now() - last_survey_) >= kSurveyInterval;
  if (survey) AddSurvey(pipeline);
  const absl::Status status = Run(pipeline);
  Answer(std::move(mail.lookups), found);
  Settle(/*all=*/false);
  if (survey && status.ok() && !news_) Subscribe();
  return status;
}

absl::Status SharedTier::Run(Pipeline& pipeline) {
  if (pipeline.empty()) return absl::OkStatus();
  ++round_trips_;
  ABSL_RETURN_IF_ERROR(connection_->Run(pipeline));
  slow_in_a_row_ = connection_->was_slow() ? slow_in_a_row_ + 1 : 0;
  if (!pipeline.refusal().ok()) {
    ++failures_;
    LOG_EVERY_N_SEC(WARNING, 60) << "cannot write to the shared cache at "
                                 << options_.store.address.ToString() << ": "
                                 << pipeline.refusal().message();
  }
  return absl::OkStatus();
}

void SharedTier::AddChanges(const Outbox::Mail& mail, Pipeline& pipeline) {
  for (const KeyedRecord& entry : mail.writes) layout_.Store(pipeline, entry);
  std::string news;
  for (const Key& key : mail.ended_leases) {
    pipeline.Add({"DEL", layout_.Lease(key)});
    news += key.bytes();
  }
  // News only saves the wait for a heartbeat, so a store that allows no channels is no trouble.
  if (!news.empty()) pipeline.Add({"PUBLISH", layout_.News(), news}, [](const Reply&) {});
  // SET, unlike PEXPIRE, also tells a store that has restarted what is under way.
  for (const Key& key : mail.renewed_leases) {
    pipeline.Add({"SET", layout_.Lease(key), "1", "PX", InMilliseconds(kLeaseTime)});
  }
  for (const KeyedRecord& entry : mail.used) {
    layout_.Refresh(pipeline, entry, [this, entry] {
      Put(entry.key, entry.record);
      outbox_->Wake();
    });
  }
}

// Says which key signs here, and asks who else is there and how full the store is.
void SharedTier::AddSurvey(Pipeline& pipeline) {
  last_survey_ = absl::Now();
  const std::string signers = SharedLayout::Signers();
  const auto score = [](absl::Time time) { return absl::StrCat(absl::ToUnixMillis(time)); };
  if (signers_damaged_) pipeline.Add({"DEL", signers});
  pipeline.Add({"ZREMRANGEBYSCORE", signers, "-inf", score(last_survey_ - kSignerMemory)});
  pipeline.Add({"ZADD", signers, score(last_survey_), layout_.signer_id()});
  pipeline.Add({"PEXPIRE", signers, InMilliseconds(kSignerMemory)});
  pipeline.Add({"ZCARD", signers}, [this](const Reply& count) {
    signers_damaged_ = count.text.starts_with("WRONGTYPE");
    const int64_t others = std::max<int64_t>(count.integer, 1) - 1;
    LOG_IF(WARNING, others > other_signers_.exchange(others))
        << "other replicas use the shared cache with a different signing key than this one's (id "
        << layout_.signer_id()
        << "), and share nothing with it: give all the same --signing-key-file";
  });
  pipeline.Add({"DBSIZE"}, [this](const Reply& count) { store_entries_ = count.integer; });
  pipeline.Add({"INFO", "memory"}, [this](const Reply& info) {
    store_bytes_ = InfoField(info.text, "used_memory");
    store_capacity_ = InfoField(info.text, "maxmemory");
  });
}

void SharedTier::Subscribe() {
  news_ = valkey::Connection::Open(options_.store).value_or(nullptr);
  // If that is refused, the connection stays, silent.
  Pipeline pipeline;
  pipeline.Add({"SUBSCRIBE", layout_.News()});
  if (news_ && !news_->Run(pipeline).ok()) news_.reset();
}

void SharedTier::ReadNews() {
  const absl::StatusOr<std::vector<Reply>> messages = news_->TakeMessages();
  if (!messages.ok()) {
    news_.reset();
    // The store has probably gone, which the next survey will tell.
    last_survey_ = absl::InfinitePast();
    return;
  }
  if (batches_.empty()) return;
  absl::flat_hash_set<Key> keys;
  for (const Reply& message : *messages) {
    for (std::string_view rest = message[2].text; rest.size() >= Key::kSize;
         rest.remove_prefix(Key::kSize)) {
      keys.insert(Key::FromBytes(rest.substr(0, Key::kSize)));
    }
  }
  for (const std::shared_ptr<ClaimBatch>& batch : batches_) batch->Remind(keys);
}

void SharedTier::Answer(std::vector<Outbox::Lookup> lookups,
                        const absl::flat_hash_map<Key, RecordPtr>& found) {
  for (Outbox::Lookup& lookup : lookups) {
    std::vector<RecordPtr> records;
    for (const Key& key : lookup.keys) {
      const auto entry = found.find(key);
      records.push_back(entry == found.end() ? nullptr : entry->second);
    }
    deliveries_.Post([task = std::move(lookup.records), records = std::move(records)]() mutable {
      task.Resolve(std::move(records));
    });
  }
}

void SharedTier::Settle(bool all) {
  int64_t waiting = 0;
  for (const std::shared_ptr<ClaimBatch>& batch : batches_) {
    if (SerialThread::Work work = Deliveries(batch, all)) deliveries_.Post(std::move(work));
    waiting += batch->CountWaiting();
  }
  std::erase_if(batches_, [](const auto& batch) { return batch->empty(); });
  waiting_ = waiting;
}

void SharedTier::WorkAlone() {
  connected_ = 0;
  connection_.reset();
  news_.reset();
  Outbox::Mail mail = outbox_->Close();
  Answer(std::move(mail.lookups), {});
  batches_.insert(batches_.end(), mail.batches.begin(), mail.batches.end());
  Settle(/*all=*/true);
}

SerialThread::Work SharedTier::Deliveries(const std::shared_ptr<ClaimBatch>& batch, bool all) {
  std::vector<std::pair<Task<Turn>::Weak, Turn>> turns;
  for (ClaimBatch::Claim& claim : batch->TakeSettled(all)) {
    Turn turn = {std::move(claim.record), claim.waited};
    if (turn.record == nullptr) {
      turn.lease = outbox_->NewLease(claim.key, batch);
    } else {
      ++hits_;
      outbox_->PostUse({claim.key, turn.record}, /*urgent=*/false);
      if (claim.won) outbox_->PostEndOfLease(claim.key);
    }
    turns.emplace_back(std::move(claim.turn), std::move(turn));
  }
  if (turns.empty()) return nullptr;
  return [turns = std::move(turns)]() mutable {
    for (auto& [waiter, turn] : turns) {
      if (const Task<Turn> task = waiter.Lock()) task.Resolve(std::move(turn));
    }
  };
}

}  // namespace kiln
