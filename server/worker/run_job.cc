#include "server/worker/run_job.h"

#include <type_traits>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "compiler/aclnn/op_kernel.h"
#include "compiler/ascend/compile.h"
#include "compiler/cpu/compile.h"
#include "compiler/frontend/load.h"
#include "compiler/info/writer.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/canonical.h"
#include "compiler/ir/functionalize.h"
#include "compiler/ir/outline.h"
#include "compiler/ir/serialize.h"
#include "compiler/ir/source_names.h"
#include "compiler/ir/text.h"
#include "compiler/plan.h"
#include "server/cache/record.pb.h"
#include "server/keys.h"
#include "server/toolchain/build_binary.h"
#include "server/worker/job.pb.h"

namespace kiln {
namespace {

using stored::Record;
using worker::Job;

absl::StatusOr<Graph> Decode(const Job& job) {
  return DecodeGraph(job.graph(), job.format() == Job::TEXT          ? GraphFormat::kIrText
                                  : job.format() == Job::KERNEL_INFO ? GraphFormat::kKernelInfo
                                                                     : GraphFormat::kBinaryProto);
}

absl::StatusOr<Graph> ReadFunctional(const Job& job, int max_nodes) {
  ABSL_ASSIGN_OR_RETURN(Graph graph, Decode(job));
  if (graph.size() > max_nodes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the graph has ", graph.size(), " nodes, more than the server's --max-nodes=", max_nodes));
  }
  if (IsFunctional(graph)) return graph;
  return Functionalize(graph);
}

void StorePlan(Plan plan, std::string_view build, Target target, Record::Plan& stored) {
  for (int i = 0; i < plan.kernels.size(); ++i) {
    const Key key = KernelKey(build, stored.toolchain(), plan.kernels[i].digest, target);
    plan.program.mutable_kernels(i)->set_key(key.ToHex());
    Record::Plan::Kernel& kernel = *stored.add_kernels();
    kernel.set_key(key.bytes());
    kernel.set_digest(plan.kernels[i].digest);
    kernel.set_body(Serialize(plan.kernels[i].body));
    kernel.set_origin(kNoNode);
    kernel.set_name(plan.program.kernels(i).name());
  }
  for (const v1::Launch& launch : plan.program.launches()) {
    if (launch.origins().empty()) continue;
    stored.mutable_kernels(launch.kernel())->set_origin(launch.origins(0));
  }
  v1::Program graph_only;
  graph_only.set_allocated_graph(plan.program.release_graph());
  stored.set_program(SerializeDeterministically(plan.program));
  stored.set_program_graph(SerializeDeterministically(graph_only));
}

absl::Status MakePlan(const Job& job, Target target, int max_nodes, Record::Plan& stored) {
  ABSL_ASSIGN_OR_RETURN(const Graph functional, ReadFunctional(job, max_nodes));
  const Canonical canonical = Canonicalize(functional);
  std::vector<RejectedKernel> rejected;
  for (const Job::Rejection& rejection : job.rejections()) {
    rejected.push_back({rejection.digest(), rejection.reason()});
  }
  absl::StatusOr<Plan> plan = PlanGraph(canonical.graph, target, ParseFlags(job.flags()), rejected);
  if (!plan.ok()) return WithSourceNames(plan.status(), canonical, functional);
  stored.set_graph_digest(Digest(canonical.graph));
  stored.set_target(Name(target));
  stored.set_outline(OutlineDigest(canonical.graph));
  stored.set_flags(job.flags());
  stored.set_toolchain(job.toolchain_digest());
  StorePlan(*std::move(plan), job.build(), target, stored);
  return absl::OkStatus();
}

// What `use` makes with the toolchain that the server saw. It is no answer if that has changed.
template <typename Use>
auto WithToolchain(const Job& job, Use use) -> std::invoke_result_t<Use, Toolchain> {
  const absl::StatusOr<Toolchain> toolchain = Toolchain::Find();
  if (!toolchain.ok()) return absl::UnavailableError(toolchain.status().message());
  auto result = use(*toolchain);
  const absl::StatusOr<Toolchain> after = Toolchain::Find();
  if (after.ok() && after->stamp() == toolchain->stamp() &&
      after->stamp() == job.toolchain_stamp()) {
    return result;
  }
  return absl::UnavailableError("the Ascend toolchain changed during the request: try again");
}

absl::StatusOr<v1::Kernel> Compile(const Job& job, Target target) {
  ABSL_ASSIGN_OR_RETURN(const Graph body, Decode(job));
  if (!IsAscend(target)) return CompileForCpu(body, target);
  if (FindAclnnOp(body, target)) return CompileAclnnOp(body, target);
  return WithToolchain(job, [&](const Toolchain& toolchain) {
    return CompileForAscend(body, target, [&](std::string_view source) {
      return BuildBinary(toolchain, target, source);
    });
  });
}

absl::Status MakeKernel(const Job& job, Target target, Record::Kernel& stored) {
  stored.set_target(Name(target));
  stored.set_body(job.graph());
  stored.set_name(job.name());
  if (IsAscend(target) && job.toolchain_stamp().empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const v1::Kernel kernel, Compile(job, target));
  stored.set_code(SerializeDeterministically(kernel));
  return absl::OkStatus();
}

absl::StatusOr<std::string> MakeText(const Job& job) {
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(job.target()));
  ABSL_ASSIGN_OR_RETURN(const Graph named, Decode(job));
  // The proto gave the nodes names, which a canonical body must not have.
  const Graph body = Canonicalize(named).graph;
  if (job.kind() == Job::IR) return ToText(body);
  if (const Node* op = FindAclnnOp(body, target)) {
    return job.kind() == Job::LISTING ? absl::StrCat("a call of ", AclnnName(*op), "\n") : "";
  }
  if (job.kind() == Job::INFO) return WriteKernelInfo(body, target).json;
  if (job.kind() == Job::SOURCE) return IsAscend(target) ? AscendSource(body, target) : "";
  return IsAscend(target) ? ListAscendCode(body, target) : ListCpuCode(body, target);
}

absl::Status MakeRecord(const Job& job, int max_nodes, Record& record) {
  if (job.kind() == Job::IDENTIFY_TOOLCHAIN) {
    ABSL_ASSIGN_OR_RETURN(
        *record.mutable_toolchain(),
        WithToolchain(job, [](const Toolchain& found) { return found.Digest(); }));
    return absl::OkStatus();
  }
  if (job.kind() != Job::PLAN && job.kind() != Job::COMPILE) {
    ABSL_ASSIGN_OR_RETURN(*record.mutable_text(), MakeText(job));
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Target target, ParseTarget(job.target()));
  if (job.kind() == Job::PLAN) return MakePlan(job, target, max_nodes, *record.mutable_plan());
  return MakeKernel(job, target, *record.mutable_kernel());
}

}  // namespace

std::string RunJob(std::string_view serialized_job, int max_nodes) {
  Job job;
  CHECK(job.ParseFromString(serialized_job));
  const absl::Time start = absl::Now();
  Record record;
  if (const absl::Status status = MakeRecord(job, max_nodes, record); !status.ok()) {
    record.mutable_failure()->set_code(status.raw_code());
    record.mutable_failure()->set_message(status.message());
  }
  record.set_build(job.build());
  record.set_compile_micros(absl::ToInt64Microseconds(absl::Now() - start));
  record.set_created_micros(absl::ToUnixMicros(start));
  return record.SerializeAsString();
}

void WarmUp() {
  Builder builder;
  const Value x = builder.Input("x", {DType::kFloat32, {Dim::Symbol("rows"), 100}});
  builder.Output(builder.Add("Softmax", {builder.Add("Tanh", {x * 0.5 + 1.0})}));
  Job job;
  job.set_graph(Serialize(std::move(builder).Finish().value()));
  job.set_target(Name(HostTarget()));
  Record record;
  CHECK_OK(MakeRecord(job, kMaxNodes, record));
  job.set_kind(Job::COMPILE);
  for (const Record::Plan::Kernel& kernel : record.plan().kernels()) {
    job.set_graph(kernel.body());
    RunJob(job.SerializeAsString(), kMaxNodes);
  }
}

}  // namespace kiln
