#include "ascend_runtime/op_launcher.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/arena.h"

namespace kiln::npu {
namespace {

constexpr uintptr_t kTensorAlignment = 32;

bool IsAligned(void* address) {
  return reinterpret_cast<uintptr_t>(address) % kTensorAlignment == 0;
}

}  // namespace

absl::StatusOr<OpLauncher::Entry*> OpLauncher::Obtain(const OpCall& call) {
  ABSL_RETURN_IF_ERROR(stream_.Enter());
  if (const auto found = entries_.find(call); found != entries_.end()) {
    uses_.splice(uses_.begin(), uses_, found->second.use);
    return &found->second;
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<OpExecutor> executor,
                        OpExecutor::Create(stream_, call, {}));
  const uint64_t workspace_bytes = executor->workspace_bytes();
  if (!executor->MakeRepeatable()) executor.reset();
  if (!uses_.empty() && uses_.size() >= capacity_) {
    entries_.erase(entries_.find(*uses_.back()));
    uses_.pop_back();
  }
  auto& [key, entry] = *entries_.try_emplace(call).first;
  entry = {std::move(executor), workspace_bytes, uses_.insert(uses_.begin(), &key)};
  return &entry;
}

absl::StatusOr<int64_t> OpLauncher::WorkspaceBytes(const OpCall& call) {
  absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const Entry* entry, Obtain(call));
  if (entry->workspace_bytes <= kMaxBufferBytes) return entry->workspace_bytes;
  return absl::ResourceExhaustedError(
      absl::StrCat(call.name, " asks for a workspace of ", entry->workspace_bytes, " bytes"));
}

absl::Status OpLauncher::Launch(const OpCall& call, std::span<void* const> addresses,
                                std::span<std::byte> workspace) {
  if (!std::ranges::all_of(addresses, IsAligned)) {
    return absl::InvalidArgumentError(absl::StrCat(
        call.name, " needs tensors whose addresses are aligned to ", kTensorAlignment, " bytes"));
  }
  absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const Entry* entry, Obtain(call));
  std::unique_ptr<OpExecutor> single_use;
  if (entry->executor != nullptr) {
    ABSL_RETURN_IF_ERROR(entry->executor->SetAddresses(addresses));
  } else {
    ABSL_ASSIGN_OR_RETURN(single_use, OpExecutor::Create(stream_, call, addresses));
  }
  OpExecutor& executor = single_use ? *single_use : *entry->executor;
  if (executor.workspace_bytes() != workspace.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the workspace has ", workspace.size(),
                                                   " bytes, but ", call.name, " needs exactly ",
                                                   executor.workspace_bytes()));
  }
  return executor.Launch(workspace.data());
}

}  // namespace kiln::npu
