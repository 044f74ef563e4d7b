// A plan is stored only once all of its kernels have compiled, and only under the digest that a
// worker computed. It holds its kernels' bodies, so it stays usable whatever else is evicted.

#include "server/compiler.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "server/build_digest.h"
#include "server/cache/record.pb.h"
#include "server/toolchain/toolchain.h"
#include "server/worker/job.pb.h"

namespace kiln {
namespace {

using stored::Record;
using worker::Job;
using Program = Compiler::Program;
using Obtained = Compiler::Obtained;
using Outcome = Compiler::Outcome;

Job NewJob(Job::Kind kind) {
  Job job;
  job.set_kind(kind);
  job.set_build(BuildDigest());
  return job;
}

Job KernelJob(Job::Kind kind, std::string_view body, std::string_view target) {
  Job job = NewJob(kind);
  job.set_graph(body);
  job.set_target(target);
  return job;
}

Job PlanJob(Compiler::Source source, const Settings& settings) {
  Job job = NewJob(Job::PLAN);
  job.set_graph(std::move(source.content));
  job.set_format(static_cast<Job::Format>(*source.format));
  job.set_target(Name(settings.target));
  job.set_flags(settings.flags);
  job.set_toolchain_digest(settings.toolchain.digest);
  return job;
}

std::vector<Key> KernelKeys(const Record::Plan& plan) {
  std::vector<Key> keys;
  keys.reserve(plan.kernels_size());
  for (const auto& kernel : plan.kernels()) keys.push_back(Key::FromBytes(kernel.key()));
  return keys;
}

// Another build's plan names kernels that our workers must not compile under its keys.
RecordPtr IfOwnPlan(RecordPtr record) {
  if (!record || !record->has_plan() || record->build() != BuildDigest()) return nullptr;
  return record;
}

RecordPtr AliasOf(const Key& program) {
  auto alias = std::make_shared<Record>();
  alias->set_alias(program.bytes());
  return alias;
}

// Adds the kernels that the back end rejected to the job. False if there is nothing new to plan
// for.
bool AddRejections(const Record::Plan& plan, const std::vector<Obtained>& kernels, Job& job) {
  const int known = job.rejections_size();
  for (int i = 0; i < kernels.size(); ++i) {
    if (!kernels[i].record.ok()) return false;
    if (!(*kernels[i].record)->has_failure()) continue;
    for (int k = 0; k < known; ++k) {
      if (job.rejections(k).digest() == plan.kernels(i).digest()) return false;
    }
    Job::Rejection& rejection = *job.add_rejections();
    rejection.set_digest(plan.kernels(i).digest());
    rejection.set_reason(kernels[i].status().message());
  }
  return job.rejections_size() > known;
}

// The program, or the error of its first kernel that failed.
absl::StatusOr<Program> Assemble(const Key& key, RecordPtr plan,
                                 const std::vector<Obtained>& kernels) {
  Program program = {key, std::move(plan)};
  for (int i = 0; i < kernels.size(); ++i) {
    if (const absl::Status status = kernels[i].status(); !status.ok()) {
      const int origin = program.plan->plan().kernels(i).origin();
      if (origin < 0) return status;
      return absl::Status(status.code(),
                          absl::StrCat("the kernel of node %", origin, ": ", status.message()));
    }
    program.kernels.push_back(*kernels[i].record);
    program.outcomes.push_back(kernels[i].outcome);
  }
  return program;
}

Outcome AsSeenByJoiner(Outcome outcome) {
  return outcome == Outcome::kMiss ? Outcome::kJoined : outcome;
}

}  // namespace

std::vector<Key> Program::kernel_keys() const { return KernelKeys(plan->plan()); }

std::string_view Program::target() const { return plan->plan().target(); }

std::string_view Program::serialized_program() const { return plan->plan().program(); }

std::string_view Program::serialized_kernel(int index) const {
  return kernels[index]->kernel().code();
}

absl::Duration Program::time_saved() const {
  int64_t micros = plan_outcome == Outcome::kMiss ? 0 : plan->compile_micros();
  for (int i = 0; i < kernels.size(); ++i) {
    if (outcomes[i] != Outcome::kMiss) micros += kernels[i]->compile_micros();
  }
  return absl::Microseconds(micros);
}

absl::Status Obtained::status() const {
  if (!record.ok() || !(*record)->has_failure()) return record.status();
  const Record::Failure& failure = (*record)->failure();
  return absl::Status(static_cast<absl::StatusCode>(failure.code()), failure.message());
}

Task<absl::StatusOr<ToolchainIdentity>> Compiler::IdentifyToolchain(Flow flow) {
  const absl::StatusOr<Toolchain> toolchain = Toolchain::Find();
  if (!toolchain.ok()) co_return toolchain.status();
  const std::string& stamp = toolchain->stamp();
  auto job_at = [stamp](int) {
    Job job = NewJob(Job::IDENTIFY_TOOLCHAIN);
    job.set_toolchain_stamp(stamp);
    return job;
  };
  const auto obtain =
      Obtain({ToolchainKey(BuildDigest(), stamp)}, std::move(job_at), Reach::kThisMachine, flow);
  const Obtained& digest = (co_await obtain)[0];
  if (!digest.status().ok()) co_return digest.status();
  co_return ToolchainIdentity{(*digest.record)->toolchain(), stamp};
}

Task<absl::StatusOr<Program>> Compiler::Compile(Source source, Settings settings, Flow flow) {
  const std::string& stamp = settings.toolchain.stamp;
  if (source.digest) {
    const Key key = ProgramKey(BuildDigest(), source.digest->bytes(), settings);
    RecordPtr plan = FindPlan(key);
    if (!plan && cache_.shared()) plan = co_await FetchPlan(key);
    if (plan) co_return co_await Complete(key, std::move(plan), stamp, flow);
  }
  if (!source.format) {
    co_return absl::NotFoundError("no program is cached for this digest: send the graph");
  }

  const Key source_key =
      SourceKey(absl::StrCat(static_cast<int>(*source.format)), source.content, settings);
  if (const RecordPtr known = cache_.GetFromMemory(source_key)) {
    if (known->has_failure()) co_return Obtained{known}.status();
    const Key key = Key::FromBytes(known->alias());
    if (RecordPtr plan = FindPlan(key))
      co_return co_await Complete(key, std::move(plan), stamp, flow);
  }

  const auto [build, joined] =
      builds_.Join(source_key, Build(source_key, std::move(source), settings, flow));
  absl::StatusOr<Program> program = co_await build;
  if (program.ok()) program->plan_outcome = joined ? Outcome::kJoined : Outcome::kMiss;
  if (program.ok() && joined) {
    for (Outcome& outcome : program->outcomes) outcome = AsSeenByJoiner(outcome);
  }
  co_return program;
}

Task<absl::StatusOr<Program>> Compiler::Load(Key key, Flow flow) {
  const RecordPtr plan = co_await FetchPlan(key);
  if (!plan) co_return absl::NotFoundError("no program is cached under this key: compile it again");
  absl::StatusOr<ToolchainIdentity> toolchain = ToolchainIdentity();
  if (const auto target = ParseTarget(plan->plan().target()); target.ok() && IsAscend(*target)) {
    toolchain = co_await IdentifyToolchain(flow);
    if (!toolchain.ok()) co_return toolchain.status();
    if (toolchain->digest != plan->plan().toolchain()) {
      co_return absl::NotFoundError(
          "this program has no binaries from the server's Ascend toolchain: compile it again");
    }
  }
  co_return Assemble(key, plan, co_await ObtainKernels(plan, toolchain->stamp, flow));
}

Task<std::vector<Obtained>> Compiler::Describe(std::vector<Key> keys,
                                               std::vector<RecordPtr> kernels, Description what,
                                               Flow flow) {
  const auto kind = static_cast<Job::Kind>(what);
  for (Key& key : keys) key = DescriptionKey(BuildDigest(), Job::Kind_Name(kind), key);
  auto job_at = [kind, kernels = std::move(kernels)](int i) {
    const Record::Kernel& kernel = kernels[i]->kernel();
    return KernelJob(kind, kernel.body(), kernel.target());
  };
  return Obtain(std::move(keys), std::move(job_at), Reach::kAllReplicas, flow);
}

RecordPtr Compiler::FindPlan(const Key& key) { return IfOwnPlan(cache_.Get(key)); }

Task<RecordPtr> Compiler::FetchPlan(Key key) {
  const Task<std::vector<RecordPtr>> fetch = cache_.Fetch({key});
  co_return IfOwnPlan((co_await fetch)[0]);
}

Task<absl::StatusOr<Program>> Compiler::Complete(Key key, RecordPtr plan,
                                                 std::string toolchain_stamp, Flow flow) {
  ++counters_.program_hits;
  co_return Assemble(key, plan, co_await ObtainKernels(plan, std::move(toolchain_stamp), flow));
}

Task<absl::StatusOr<Program>> Compiler::Build(Key source_key, Source source, Settings settings,
                                              Flow flow) {
  const int64_t bytes = source.content.size();
  if (absl::Status room = admission_.Enter(bytes, flow); !room.ok()) co_return room;
  absl::Cleanup leave = [&] { admission_.Leave(bytes, flow); };

  const absl::StatusOr<Program> program =
      co_await PlanUntilAccepted(source_key, PlanJob(std::move(source), settings), settings, flow);
  if (program.ok()) {
    cache_.Put(program->key, program->plan);
    cache_.Put(source_key, AliasOf(program->key));
    // The client may go straight to another replica with the program's key.
    if (cache_.shared()) co_await cache_.shared()->Flush();
  }
  co_return program;
}

Task<absl::StatusOr<Program>> Compiler::PlanUntilAccepted(Key source_key, Job job,
                                                          Settings settings, Flow flow) {
  // A kernel that an earlier round compiled is no hit for this request.
  absl::flat_hash_map<std::string, Outcome> first_outcomes;
  while (true) {
    const Obtained planned = co_await AskWorker(job.SerializeAsString(), flow);
    if (!planned.record.ok()) co_return planned.status();
    const RecordPtr record = *planned.record;
    if (record->has_failure()) {
      cache_.Put(source_key, record);
      co_return planned.status();
    }
    const Record::Plan& plan = record->plan();
    std::vector<Obtained> kernels = co_await ObtainKernels(record, settings.toolchain.stamp, flow);
    for (int i = 0; i < kernels.size(); ++i) {
      Outcome& outcome = kernels[i].outcome;
      outcome = first_outcomes.try_emplace(plan.kernels(i).key(), outcome).first->second;
    }
    if (!AddRejections(plan, kernels, job)) {
      co_return Assemble(ProgramKey(BuildDigest(), plan.graph_digest(), settings), record, kernels);
    }
  }
}

Task<std::vector<Obtained>> Compiler::ObtainKernels(RecordPtr record, std::string toolchain_stamp,
                                                    Flow flow) {
  auto job_at = [record, stamp = std::move(toolchain_stamp)](int i) {
    Job job = KernelJob(Job::COMPILE, record->plan().kernels(i).body(), record->plan().target());
    job.set_toolchain_stamp(stamp);
    job.set_name(record->plan().kernels(i).name());
    return job;
  };
  return Obtain(KernelKeys(record->plan()), std::move(job_at), Reach::kAllReplicas, flow);
}

// Looks all keys up together, then joins or starts a job for each that is missing.
Task<std::vector<Obtained>> Compiler::Obtain(std::vector<Key> keys, JobAt job_at, Reach reach,
                                             Flow flow) {
  std::vector<RecordPtr> cached = cache_.Get(keys);
  std::vector<Obtained> obtained;
  obtained.reserve(keys.size());
  std::vector<std::pair<int, Flights<Obtained>::Flight>> missing;
  std::shared_ptr<ClaimBatch> claims;
  const bool shared = cache_.shared() && reach == Reach::kAllReplicas;
  for (int i = 0; i < keys.size(); ++i) {
    if (cached[i] == nullptr) {
      if (shared && !claims) claims = std::make_shared<ClaimBatch>();
      // Joining another's job drops this one, and so withdraws its claim.
      Task<Obtained> make =
          Make(keys[i], job_at(i), shared ? claims->Add(keys[i]) : Task<Turn>(), flow);
      missing.emplace_back(i, jobs_.Join(keys[i], std::move(make)));
    }
    obtained.push_back({std::move(cached[i])});
  }
  if (claims) cache_.shared()->Submit(std::move(claims));
  for (const auto& [i, flight] : missing) {
    obtained[i] = co_await flight.task;
    if (flight.joined) obtained[i].outcome = AsSeenByJoiner(obtained[i].outcome);
  }
  co_return obtained;
}

Task<Obtained> Compiler::Make(Key key, Job job, Task<Turn> claim, Flow flow) {
  // Another request's job may have ended between our lookup and our joining.
  if (RecordPtr record = cache_.GetFromMemory(key)) co_return Obtained{std::move(record)};
  if (claim) {
    const Turn& turn = co_await claim;
    if (turn.record) {
      cache_.PutLocally(key, turn.record);
      co_return Obtained{turn.record, turn.waited ? Outcome::kJoined : Outcome::kHit};
    }
  }
  const Obtained made = co_await AskWorker(job.SerializeAsString(), flow);
  if (made.record.ok()) {
    cache_.Put(key, *made.record);
  }
  co_return made;
}

Task<Obtained> Compiler::AskWorker(std::string job, Flow flow) {
  const Task<absl::StatusOr<std::string>> run = workers_.Run(std::move(job), flow);
  const absl::StatusOr<std::string>& reply = co_await run;
  if (!reply.ok()) co_return Obtained{reply.status(), Outcome::kMiss};
  auto record = std::make_shared<Record>();
  if (!record->ParseFromString(*reply) || record->kind_case() == Record::KIND_NOT_SET) {
    co_return Obtained{absl::InternalError("the worker's reply is garbled"), Outcome::kMiss};
  }
  const absl::Duration time = absl::Microseconds(record->compile_micros());
  if (record->has_plan()) counters_.plans.Add(time);
  if (record->has_kernel()) counters_.compiles.Add(time);
  Obtained obtained = {RecordPtr(std::move(record)), Outcome::kMiss};
  if (absl::IsUnavailable(obtained.status())) obtained.record = obtained.status();
  co_return obtained;
}

}  // namespace kiln
